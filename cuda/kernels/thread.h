// A thread's place in the grid, and the few things that threads do together. On the host, where the
// tests run a grid's threads one after another, each of those has a sequential equivalent.
#pragma once

#include "cuda/kernels/launch.h"

namespace gpucrypt::kernels {

struct Thread {
  uint32_t index;  // in its block
  uint32_t block;
  uint32_t threads_per_block;
  uint32_t blocks;
  uint8_t* shared;

  GPUCRYPT_INLINE uint32_t lane() const { return index % kWarpSize; }
  GPUCRYPT_INLINE uint32_t warp_in_block() const { return index / kWarpSize; }

  // Keeps the assembler from moving a load down towards its use. The whole warp must call it.
  static GPUCRYPT_INLINE void pin_order() {
#if defined(__CUDA_ARCH__)
    __syncwarp();
#endif
  }

  // Calls step(i) for each i below `count`, shared out over the block. Once, at a kernel's start.
  template <class Step>
  GPUCRYPT_INLINE void fill_as_block(uint32_t count, Step step) const {
#if defined(__CUDA_ARCH__)
    for (uint32_t i = index; i < count; i += threads_per_block) {
      step(i);
    }
    __syncthreads();
#else
    for (uint32_t i = 0; index == 0 && i < count; ++i) {
      step(i);
    }
#endif
  }

  // The same over a warp, whose lanes may still be reading what the steps overwrite.
  template <class Step>
  GPUCRYPT_INLINE void fill_as_warp(uint32_t count, Step step) const {
#if defined(__CUDA_ARCH__)
    __syncwarp();
#pragma unroll 7
    for (uint32_t i = lane(); i < count; i += kWarpSize) {
      step(i);
    }
    __syncwarp();
#else
    for (uint32_t i = 0; i < count; ++i) {
      step(i);
    }
#endif
  }

  // XORs every lane's value into a block that other warps are updating too.
  GPUCRYPT_INLINE void xor_as_warp(Block& sum, const Block& value) const {
#if defined(__CUDA_ARCH__)
    GPUCRYPT_UNROLL
    for (int i = 0; i < 4; ++i) {
      uint32_t word = value.word[i];
      GPUCRYPT_UNROLL
      for (uint32_t distance = kWarpSize / 2; distance > 0; distance /= 2) {
        word ^= __shfl_xor_sync(~0U, word, distance);
      }
      if (lane() == 0) {
        atomicXor(&sum.word[i], word);
      }
    }
#else
    sum = sum ^ value;
#endif
  }
};

struct Range {
  uint32_t begin;
  uint32_t end;
};

// Every warp gets an equal run of consecutive rows, so it looks for its place only once, and a
// small launch spreads over as many multiprocessors as it has rows.
GPUCRYPT_INLINE Range rows_of_warp(const Launch& launch, const Thread& thread) {
  const uint32_t warps_per_block = thread.threads_per_block / kWarpSize;
  const uint64_t warp = thread.block * warps_per_block + thread.warp_in_block();
  const uint32_t warps = thread.blocks * warps_per_block;
  return {uint32_t(launch.rows * warp / warps), uint32_t(launch.rows * (warp + 1) / warps)};
}

// Calls visit(piece index, range of bytes) for each part of a piece among the warp's rows.
template <uint32_t RowBytes, class Visit>
GPUCRYPT_INLINE void for_each_run(const Launch& launch, const Thread& thread, Visit visit) {
  const Range rows = rows_of_warp(launch, thread);
  if (rows.begin == rows.end) {
    return;
  }
  uint32_t index = 0;
  for (uint32_t past = launch.piece_count; past - index > 1;) {
    const uint32_t middle = (index + past) / 2;
    if (launch.pieces[middle].first_row <= rows.begin) {
      index = middle;
    } else {
      past = middle;
    }
  }
  for (uint32_t row = rows.begin; row < rows.end; ++index) {
    const Piece& piece = launch.pieces[index];
    const uint32_t begin = (row - piece.first_row) * RowBytes;
    const uint64_t limit = uint64_t{rows.end - piece.first_row} * RowBytes;
    const uint32_t end = limit < piece.size ? uint32_t(limit) : piece.size;
    row += (end - begin + RowBytes - 1) / RowBytes;
    visit(index, Range{begin, end});
  }
}

GPUCRYPT_INLINE const ExpandedKey& key_at(const Launch& launch, uint32_t offset) {
  return *reinterpret_cast<const ExpandedKey*>(launch.keys + offset);
}

}  // namespace gpucrypt::kernels
