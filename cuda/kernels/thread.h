// A thread's place in the grid, and its warp's share of a launch.
#pragma once

#include "cuda/kernels/intrinsics.h"
#include "cuda/kernels/launch.h"

namespace gpucrypt::kernels {

struct Range {
  uint32_t begin;
  uint32_t end;
};

constexpr uint32_t lesser(uint32_t a, uint32_t b) { return a < b ? a : b; }
constexpr uint32_t divide_up(uint32_t count, uint32_t unit) {
  return count / unit + (count % unit != 0 ? 1 : 0);
}

// Neighbouring lanes of a warp that work together, 2^bits of them, as one of them sees it.
struct Group {
  uint32_t bits;
  uint32_t lane;  // within the group

  constexpr uint32_t size() const { return 1U << bits; }
  constexpr uint32_t wrap(uint32_t position) const { return position & (size() - 1); }
};

struct Thread {
  uint32_t index;  // in its block
  uint32_t block;
  uint32_t threads_per_block;
  uint32_t blocks;
  uint8_t* shared;

  GPUCRYPT_INLINE uint32_t lane() const { return index % kWarpSize; }
  GPUCRYPT_INLINE uint32_t warp_in_block() const { return index / kWarpSize; }

  // Every warp gets an equal run of consecutive items, so it looks for its place only once, and a
  // small launch spreads over as many multiprocessors as it has items.
  GPUCRYPT_INLINE Range share_of_warp(uint32_t items) const {
    const uint32_t warps_per_block = threads_per_block / kWarpSize;
    const uint64_t warp = block * warps_per_block + warp_in_block();
    const uint32_t warps = blocks * warps_per_block;
    return {uint32_t(items * warp / warps), uint32_t(items * (warp + 1) / warps)};
  }

  // Calls visit(item) with the lanes of the warp on consecutive items. All lanes make each call, so
  // in the last one some may be past `items`.
  template <class Visit>
  GPUCRYPT_INLINE void for_each_row_of_items(uint32_t items, Visit visit) const {
    const Range rows = share_of_warp(divide_up(items, kWarpSize));
    GPUCRYPT_NO_UNROLL
    for (uint32_t row = rows.begin; row < rows.end; ++row) {
      visit(row * kWarpSize + lane());
    }
  }

  // Calls step(i) for each i below `count`, shared out over the warp, whose lanes may still be
  // reading what the steps overwrite.
  template <class Step>
  GPUCRYPT_INLINE void fill_as_warp(uint32_t count, Step step) const {
    sync_warp();
#if defined(__CUDA_ARCH__)
#pragma unroll 7
#endif
    for (uint32_t i = lane(); i < count; i += kWarpSize) {
      step(i);
    }
    sync_warp();
  }

  // Gives each lane the XOR of its group's values. The whole warp must call it.
  GPUCRYPT_INLINE Block xor_over_group(Block value, Group group) const {
    for (uint32_t distance = group.size() / 2; distance > 0; distance /= 2) {
      GPUCRYPT_UNROLL_ON_DEVICE
      for (uint32_t& word : value.word) {
        word ^= shuffle(word, lane() ^ distance);
      }
    }
    return value;
  }

  GPUCRYPT_INLINE Block xor_over_warp(Block value) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    GPUCRYPT_UNROLL
    for (uint32_t& word : value.word) {
      word = __reduce_xor_sync(~0U, word);
    }
    return value;
#else
    return xor_over_group(value, {kWarpBits, lane()});
#endif
  }
};

GPUCRYPT_INLINE const Piece& piece_at(const Launch& launch, uint32_t index) {
  return *global(launch.pieces + index);
}

// A device address. Only as much of the key is there as its operation reads.
GPUCRYPT_INLINE const ExpandedKey* key_at(const Launch& launch, uint32_t offset) {
  return reinterpret_cast<const ExpandedKey*>(launch.keys + offset);
}

// No key lies here, since keys are aligned.
constexpr uint32_t kNoKeyOffset = ~0U;

// A run is the part of a piece that falls among some of a launch's rows. Calls visit(piece's index,
// range of bytes) for each.
template <uint32_t RowBytes, class Visit>
GPUCRYPT_INLINE void for_each_run_among(const Launch& launch, uint32_t pieces, Range rows,
                                        Visit visit) {
  uint32_t index = 0;
  for (uint32_t past = pieces; past - index > 1;) {
    const uint32_t middle = (index + past) / 2;
    if (piece_at(launch, middle).first_row <= rows.begin) {
      index = middle;
    } else {
      past = middle;
    }
  }
  for (uint32_t row = rows.begin; row < rows.end && index < pieces; ++index) {
    const Piece& piece = piece_at(launch, index);
    const uint32_t begin = (row - piece.first_row) * RowBytes;
    const uint64_t limit = uint64_t{rows.end - piece.first_row} * RowBytes;
    const uint32_t end = limit < piece.size ? uint32_t(limit) : piece.size;
    // Always so, unless a batch's outputs overlap so often that its count of rows wraps round.
    if (begin < end) {
      row += divide_up(end - begin, RowBytes);
      visit(index, Range{begin, end});
    }
  }
}

// The same among the warp's equal share of the rows.
template <uint32_t RowBytes, uint32_t RowsAtOnce = 1, class Visit>
GPUCRYPT_INLINE void for_each_run(const Launch& launch, const Thread& thread, Visit visit) {
  const Totals totals =
      launch.totals != nullptr ? *global(launch.totals) : Totals{launch.piece_count, launch.rows};
  const uint32_t unit = rows_in_a_share(totals, RowsAtOnce);
  const Range share = thread.share_of_warp(divide_up(totals.rows, unit));
  if (share.begin != share.end) {
    for_each_run_among<RowBytes>(
        launch, totals.pieces, {share.begin * unit, lesser(share.end * unit, totals.rows)}, visit);
  }
}

}  // namespace gpucrypt::kernels
