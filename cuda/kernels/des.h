// The DES and 3DES kernels. A thread holds 32 blocks in 64 registers, and the logic pipe is the
// speed limit.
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
    if (key_offset_ != kNoKey) {
      thread_.fill_as_warp(des::kScheduleMasks, [&](uint32_t i) { schedule_.mask[i] = 0; });
    }
  }

  GPUCRYPT_INLINE void use_key(uint32_t key_offset) {
    if (key_offset == key_offset_) {
      return;
    }
    key_offset_ = key_offset;
    const uint32_t* key = key_at(launch_, key_offset).words;
    const des::Recipes& recipes = des::kRecipes[launch_.operation.encrypt ? 1 : 0];
    thread_.fill_as_warp(des::kScheduleMasks, [&](uint32_t i) {
      schedule_.mask[i] = des::make_mask(recipes.mask[i], key, Circuits::kInverted);
    });
  }

  // Replaces each block load(i) with its encryption or decryption, through store(i, block).
  template <class Load, class Store>
  GPUCRYPT_INLINE void crypt(Load load, Store store) const {
    uint32_t words[64];
    GPUCRYPT_UNROLL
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
    GPUCRYPT_UNROLL
    for (uint32_t i = 0; i < kDesThreadBlocks; ++i) {
      store(i, uint64_t{words[32 + i]} << 32 | words[i]);
    }
  }

 private:
  using Circuits = des::lut3_circuits::Circuits;
  static constexpr uint32_t kNoKey = ~0U;

  const Launch& launch_;
  const Thread& thread_;
  des::Schedule& schedule_;
  uint32_t key_offset_ = kNoKey;
};

template <bool Aligned>
GPUCRYPT_INLINE uint64_t load_des_block(const uint8_t* from) {
  if constexpr (Aligned) {
    return *reinterpret_cast<const uint64_t*>(global(from));
  }
  uint64_t block = 0;
  GPUCRYPT_UNROLL
  for (int i = 0; i < 8; ++i) {
    block |= uint64_t{global(from)[i]} << 8 * i;
  }
  return block;
}

template <bool Aligned>
GPUCRYPT_INLINE void store_des_block(uint8_t* to, uint64_t block) {
  if constexpr (Aligned) {
    *reinterpret_cast<uint64_t*>(global(to)) = block;
  } else {
    GPUCRYPT_UNROLL
    for (int i = 0; i < 8; ++i) {
      global(to)[i] = uint8_t(block >> 8 * i);
    }
  }
}

GPUCRYPT_INLINE uint64_t des_iv(const Piece& piece) {
  return uint64_t{piece.iv.word[1]} << 32 | piece.iv.word[0];
}

// ECB, and CBC decryption. A lane takes every 32nd block of a row, so accesses coalesce.
template <Mode BlockMode, bool Aligned>
struct DesBlocks {
  static constexpr uint32_t kStride = kWarpSize * 8;
  static constexpr uint32_t kRowBytes = kDesThreadBlocks * kStride;
  static constexpr Shape kShape = {kRowBytes, 0, 0, sizeof(des::Schedule), 4};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    DesWarp warp(launch, thread);
    for_each_run<kRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Piece& piece = launch.pieces[index];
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
    const auto load = [&](size_t i) {
      return i * kStride < remaining ? load_des_block<Aligned>(in + i * kStride) : 0;
    };
    const auto store = [&](size_t i, uint64_t block) {
      if (i * kStride >= remaining) {
        return;
      }
      if constexpr (BlockMode == Mode::cbc) {
        const bool first = i == 0 && offset == 0;
        block ^= first ? des_iv(piece) : load_des_block<Aligned>(in + i * kStride - 8);
      }
      store_des_block<Aligned>(out + i * kStride, block);
    };
    warp.crypt(load, store);
  }
};

// CBC encryption: a thread's 32 blocks come from 32 messages. The whole launch has one key.
struct DesChains {
  static constexpr uint32_t kRowPieces = kWarpSize * kDesThreadBlocks;
  static constexpr Shape kShape = {0, kRowPieces, 0, sizeof(des::Schedule), 4};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    DesWarp warp(launch, thread);
    const Range rows = rows_of_warp(launch, thread);
    for (uint32_t row = rows.begin; row < rows.end; ++row) {
      warp.use_key(launch.pieces[0].key_offset);
      const uint32_t first = row * kRowPieces + thread.lane() * kDesThreadBlocks;
      if (first < launch.piece_count) {
        const uint32_t left = launch.piece_count - first;
        crypt_chains(warp, launch.pieces + first, launch.results + first,
                     left < kDesThreadBlocks ? left : kDesThreadBlocks);
      }
    }
  }

  // There are no registers left for 32 chaining blocks, so they live in the results.
  static GPUCRYPT_INLINE void crypt_chains(const DesWarp& warp, const Piece* pieces, Block* results,
                                           uint32_t count) {
    const auto chain = [&](uint32_t i) { return reinterpret_cast<uint8_t*>(&results[i]); };
    uint32_t longest = 0;
    for (uint32_t i = 0; i < count; ++i) {
      longest = pieces[i].size > longest ? pieces[i].size : longest;
      store_des_block<true>(chain(i), des_iv(pieces[i]));
    }
    for (uint32_t offset = 0; offset < longest; offset += 8) {
      const auto running = [&](uint32_t i) { return i < count && offset < pieces[i].size; };
      const auto load = [&](uint32_t i) {
        return running(i)
                   ? load_des_block<false>(pieces[i].in + offset) ^ load_des_block<true>(chain(i))
                   : 0;
      };
      const auto store = [&](uint32_t i, uint64_t block) {
        if (running(i)) {
          store_des_block<false>(pieces[i].out + offset, block);
          store_des_block<true>(chain(i), block);
        }
      };
      warp.crypt(load, store);
    }
  }
};

}  // namespace gpucrypt::kernels
