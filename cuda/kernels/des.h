// The DES and 3DES kernels. A thread holds 32 blocks in 64 registers, and the logic pipe is the
// speed limit. The modes are as in aes_modes.h, without counters.
#pragma once

#include "ciphers/des.h"
#include "ciphers/des_sboxes_lut3.h"
#include "cuda/kernels/access.h"

namespace gpucrypt::kernels {

constexpr uint32_t kDesThreadBlocks = 32;

// A warp's key, expanded into shared memory. Each warp has its own, so a batch can change key from
// one row to the next.
class DesWarp {
 public:
  GPUCRYPT_INLINE DesWarp(const Launch& launch, const Thread& thread)
      : launch_(launch),
        thread_(thread),
        schedule_(reinterpret_cast<des::Schedule*>(thread.shared)[thread.warp_in_block()]) {}

  GPUCRYPT_INLINE ~DesWarp() {
    if (key_offset_ != kNoKeyOffset) {
      thread_.fill_as_warp(des::kScheduleMasks, [&](uint32_t i) { schedule_.mask[i] = 0; });
    }
  }

  GPUCRYPT_INLINE void use_key(uint32_t key_offset) {
    if (key_offset == key_offset_) {
      return;
    }
    key_offset_ = key_offset;
    using Key = uint32_t[des::kKeyWords];
    const Key& key = *global(reinterpret_cast<const Key*>(key_at(launch_, key_offset)->words));
    const des::Recipes& recipes = des::kRecipes[launch_.operation.runs_forward() ? 1 : 0];
    thread_.fill_as_warp(des::kScheduleMasks, [&](uint32_t i) {
      schedule_.mask[i] = des::make_mask(recipes.mask[i], key, Circuits::kInverted);
    });
  }

  // Replaces each block load(i) with its encryption or decryption, through store(i, block).
  template <class Load, class Store>
  GPUCRYPT_INLINE void crypt(Load load, Store store) const {
    uint32_t words[64];
    GPUCRYPT_UNROLL_ON_DEVICE
    for (uint32_t i = 0; i < kDesThreadBlocks; ++i) {
      const uint64_t block = load(i);
      words[i] = uint32_t(block);
      words[32 + i] = uint32_t(block >> 32);
    }
    transpose<uint32_t>(words);
    transpose<uint32_t>(words + 32);
    des::crypt_slices<Circuits>(words, schedule_, launch_.operation.des_passes(), [] {});
    transpose<uint32_t>(words);
    transpose<uint32_t>(words + 32);
    GPUCRYPT_UNROLL_ON_DEVICE
    for (uint32_t i = 0; i < kDesThreadBlocks; ++i) {
      store(i, uint64_t{words[32 + i]} << 32 | words[i]);
    }
  }

 private:
  using Circuits = des::lut3_circuits::Circuits;

  const Launch& launch_;
  const Thread& thread_;
  des::Schedule& schedule_;
  uint32_t key_offset_ = kNoKeyOffset;
};

template <bool Aligned>
GPUCRYPT_INLINE uint64_t load_des_block(const uint8_t* from) {
  if constexpr (Aligned) {
    return *global(reinterpret_cast<const uint64_t*>(from));
  }
  uint64_t block = 0;
  GPUCRYPT_UNROLL
  for (int i = 0; i < 8; ++i) {
    block |= uint64_t{*global(from + i)} << 8 * i;
  }
  return block;
}

template <bool Aligned>
GPUCRYPT_INLINE void store_des_block(uint8_t* to, uint64_t block) {
  if constexpr (Aligned) {
    *global(reinterpret_cast<uint64_t*>(to)) = block;
  } else {
    GPUCRYPT_UNROLL
    for (int i = 0; i < 8; ++i) {
      *global(to + i) = uint8_t(block >> 8 * i);
    }
  }
}

GPUCRYPT_INLINE uint64_t des_iv(const Piece& piece) {
  return uint64_t{piece.iv.word[1]} << 32 | piece.iv.word[0];
}

// Ends a piece of a stream mode with what is left after its whole blocks, if anything.
GPUCRYPT_INLINE void write_short_block(const Piece& piece, uint64_t keystream) {
  GPUCRYPT_NO_UNROLL
  for (uint32_t at = piece.size / 8 * 8; at < piece.size; ++at, keystream >>= 8) {
    *global(piece.out + at) = *global(piece.in + at) ^ uint8_t(keystream);
  }
}

// A lane takes every 32nd block of a row, so accesses coalesce. The key schedule sets the cipher's
// direction, so one kernel may serve both.
template <Mode TheMode, bool Encrypt, bool Aligned>
struct Des {
  using Parameter = Launch;
  static constexpr Operation kOperation = {Algorithm::des3, TheMode, Encrypt};
  static constexpr bool kChains = kOperation.chains_input();
  static constexpr bool kIsStream = kOperation.is_stream();
  static_assert(kChains || !kOperation.has_iv());

  static constexpr uint32_t kStride = kWarpSize * 8;
  static constexpr uint32_t kRowBytes = kDesThreadBlocks * kStride;
  static constexpr Traits kTraits = {
      .example = kOperation, .constant_time = true, .needs_alignment = Aligned};
  static constexpr Shape kShape = {.row_bytes = kRowBytes,
                                   .warp_shared_bytes = sizeof(des::Schedule)};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    DesWarp warp(launch, thread);
    for_each_run<kRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Piece& piece = piece_at(launch, index);
      warp.use_key(piece.key_offset);
      for (uint32_t offset = range.begin + thread.lane() * 8; offset < range.end;
           offset += kRowBytes) {
        crypt_row(warp, piece, offset, range.end - offset);
      }
    });
  }

  static GPUCRYPT_INLINE void crypt_row(const DesWarp& warp, const Piece& piece, uint32_t offset,
                                        uint32_t remaining) {
    const uint8_t* in = piece.in + offset;
    uint8_t* out = piece.out + offset;
    const auto input = [&](size_t i) { return load_des_block<Aligned>(in + i * kStride); };
    const auto running_iv = [&](size_t i) {
      return !kChains                ? 0
             : i == 0 && offset == 0 ? des_iv(piece)
                                     : load_des_block<Aligned>(in + i * kStride - 8);
    };
    const auto load = [&](size_t i) {
      return i * kStride >= remaining ? 0 : kIsStream ? running_iv(i) : input(i);
    };
    uint64_t last_keystream = 0;
    const auto store = [&](size_t i, uint64_t block) {
      if (i * kStride + 8 <= remaining) {
        store_des_block<Aligned>(out + i * kStride, block ^ (kIsStream ? input(i) : running_iv(i)));
      } else if (i * kStride < remaining) {
        last_keystream = block;
      }
    };
    warp.crypt(load, store);
    if (kIsStream && remaining < kRowBytes && remaining % kStride < 8 && remaining % 8 != 0) {
      write_short_block(piece, last_keystream);
    }
  }
};

// A thread's 32 blocks come from 32 pieces, and the warp's pieces must share a key. It takes as
// many at a time as do.
template <Mode TheMode>
struct SerialDes {
  using Parameter = Launch;
  static constexpr Operation kOperation = {Algorithm::des3, TheMode, true};
  static constexpr bool kIsStream = kOperation.is_stream();
  static_assert(kOperation.is_serial());

  static constexpr uint32_t kRowPieces = kWarpSize * kDesThreadBlocks;
  static constexpr Traits kTraits = {.example = kOperation, .constant_time = true};
  static constexpr Shape kShape = {.row_pieces = kRowPieces,
                                   .warp_shared_bytes = sizeof(des::Schedule)};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    DesWarp warp(launch, thread);
    const Range share = thread.share_of_warp(launch.piece_count);
    for (uint32_t first = share.begin; first < share.end;) {
      const uint32_t end =
          end_of_key(launch, thread, {first, lesser(first + kRowPieces, share.end)});
      warp.use_key(piece_at(launch, first).key_offset);
      if (const uint32_t own = first + thread.lane(); own < end) {
        crypt_chains(warp, launch.pieces + own, launch.results + own,
                     divide_up(end - own, kWarpSize));
      }
      first = end;
    }
  }

  // The first of some pieces whose key isn't that of the first.
  static GPUCRYPT_INLINE uint32_t end_of_key(const Launch& launch, const Thread& thread,
                                             Range pieces) {
    const uint32_t key_offset = piece_at(launch, pieces.begin).key_offset;
    for (uint32_t first = pieces.begin;; first += kWarpSize) {
      const uint32_t index = first + thread.lane();
      const uint32_t others =
          ballot(index >= pieces.end || piece_at(launch, index).key_offset != key_offset);
      if (others != 0) {
        return first + lowest_lane(others);
      }
    }
  }

  // Takes every 32nd piece. There are no registers left for 32 running IVs, so they live in the
  // results.
  static GPUCRYPT_INLINE void crypt_chains(const DesWarp& warp, const Piece* pieces, Block* results,
                                           uint32_t count) {
    const auto piece = [&](size_t i) -> const Piece& { return *global(pieces + i * kWarpSize); };
    const auto chain = [&](size_t i) -> uint64_t& {
      return *global(reinterpret_cast<uint64_t*>(results + i * kWarpSize));
    };
    uint32_t longest = 0;
    GPUCRYPT_NO_UNROLL
    for (uint32_t i = 0; i < count; ++i) {
      longest = piece(i).size > longest ? piece(i).size : longest;
      chain(i) = des_iv(piece(i));
    }
    for (uint32_t offset = 0; offset < longest; offset += 8) {
      const auto is_running = [&](uint32_t i) { return i < count && offset < piece(i).size; };
      const auto input = [&](uint32_t i) { return load_des_block<false>(piece(i).in + offset); };
      const auto load = [&](uint32_t i) {
        return !is_running(i) ? 0 : kIsStream ? chain(i) : chain(i) ^ input(i);
      };
      const auto store = [&](uint32_t i, uint64_t block) {
        if (!is_running(i)) {
          return;
        }
        if (!kIsStream || offset + 8 <= piece(i).size) {
          block ^= kIsStream ? input(i) : 0;
          store_des_block<false>(piece(i).out + offset, block);
        }
        chain(i) = block;
      };
      warp.crypt(load, store);
    }
    if constexpr (kIsStream) {
      GPUCRYPT_NO_UNROLL
      for (uint32_t i = 0; i < count; ++i) {
        write_short_block(piece(i), chain(i));
      }
    }
  }
};

}  // namespace gpucrypt::kernels
