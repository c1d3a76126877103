// The AES kernels. Shared memory serves one warp-wide lookup a cycle, which is their speed limit.
#pragma once

#include "ciphers/aes.h"
#include "ciphers/counter.h"
#include "cuda/kernels/access.h"

// The timing benchmark builds its deliberately leaky control with 1.
#ifndef GPUCRYPT_AES_TABLE_COPIES
#define GPUCRYPT_AES_TABLE_COPIES 32
#endif

namespace gpucrypt::kernels {

// Two tables, each entry repeated across all 32 banks. A lane reads only its own bank, so lookups
// never conflict, whatever the data.
//
//   byte offset = 32768 * rotation + 128 * entry + 4 * lane
class BankedTables {
 public:
  static constexpr uint32_t kEntryBytes = 4 * GPUCRYPT_AES_TABLE_COPIES;
  static constexpr uint32_t kTableBytes = 256 * kEntryBytes;
  static constexpr uint32_t kBytes = 2 * kTableBytes;

  GPUCRYPT_INLINE BankedTables(const Thread& thread, bool encrypt)
      : shared_(thread.shared), bank_offset_(thread.lane() * 4 % kEntryBytes) {
    const uint32_t* entries = aes::kRoundTables.entry[encrypt ? 1 : 0];
    auto* tables = reinterpret_cast<Block*>(thread.shared);
    thread.fill_as_block(kTableBytes / 16, [&](uint32_t i) {
      Block plain;
      Block rotated;
      GPUCRYPT_UNROLL
      for (uint32_t word = 0; word < 4; ++word) {
        plain.word[word] = entries[(16 * i + 4 * word) / kEntryBytes];
        rotated.word[word] = aes::rotate_left(plain.word[word], 8);
      }
      tables[i] = plain;
      tables[kTableBytes / 16 + i] = rotated;
    });
  }

  template <int Rotation, int Byte>
  GPUCRYPT_INLINE uint32_t get(uint32_t word) const {
#if defined(__CUDA_ARCH__)
    // One dot product extracts the byte, scales it and adds the bank, and not on the logic pipe.
    const uint32_t offset = __dp4a(word, kEntryBytes << 8 * Byte, bank_offset_);
#else
    const uint32_t offset = (word >> 8 * Byte & 0xFF) * kEntryBytes + bank_offset_;
#endif
    return *reinterpret_cast<const uint32_t*>(shared_ + size_t{Rotation} * kTableBytes + offset);
  }

 private:
  const uint8_t* shared_;
  uint32_t bank_offset_;
};

template <int Rounds>
GPUCRYPT_INLINE aes::RoundKeys<Rounds> load_round_keys(const Launch& launch, uint32_t key_offset) {
  aes::RoundKeys<Rounds> keys;
  GPUCRYPT_UNROLL
  for (size_t round = 0; round <= Rounds; ++round) {
    keys.round[round] = load_aligned(&key_at(launch, key_offset).words[4 * round]);
  }
  return keys;
}

// ECB, and CBC decryption.
template <int Rounds, Mode BlockMode, bool Encrypt>
struct AesBlocks {
  static constexpr Shape kShape = {kBlockRowBytes, 0, BankedTables::kBytes, 0, 512};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, Encrypt);
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Segment segment = launch.segments[index];
      const auto keys = load_round_keys<Rounds>(launch, segment.key_offset);
      // Each row is loaded while the one before it is in the rounds.
      Block next = load_block(segment.in, range.end, range.begin + thread.lane() * 16);
      write_rows(thread, segment.out, range, [&](uint32_t offset) {
        const Block input = next;
        next = load_block(segment.in, range.end, offset + kBlockRowBytes);
        Block chain{};
        if constexpr (BlockMode == Mode::cbc) {
          chain = offset == 0 ? segment.iv : load_block(segment.in, range.end, offset - 16);
        }
        return aes::crypt<Encrypt>(tables, keys, input) ^ chain;
      });
    });
  }
};

// CTR, and GCM's encryption.
template <int Rounds>
struct AesCounter {
  static constexpr Shape kShape = {kBlockRowBytes, 0, BankedTables::kBytes, 0, 512};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, true);
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Segment segment = launch.segments[index];
      const auto keys = load_round_keys<Rounds>(launch, segment.key_offset);
      const uint32_t first_last_byte = segment.iv.word[3] >> 24;
      aes::CounterWindow window;
      write_rows(thread, segment.out, range, [&](uint32_t offset) {
        const Block input = load_block(segment.in, range.end, offset);
        const uint32_t last_byte = (first_last_byte + offset / 16) & 0xFF;
        const bool wrapped = last_byte < kWarpSize;
        if (wrapped || offset < range.begin + kBlockRowBytes) {
          window.move_to(tables, keys,
                         advance_counter(segment.iv, offset / 16, launch.operation.mode));
        }
        return input ^ window.encrypt(tables, keys, last_byte);
      });
    });
  }
};

// CBC encryption: a thread for each message.
template <int Rounds>
struct AesChains {
  static constexpr Shape kShape = {0, kWarpSize, BankedTables::kBytes, 0, 512};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, true);
    const Range rows = rows_of_warp(launch, thread);
    for (uint32_t index = rows.begin * kWarpSize + thread.lane();
         index < rows.end * kWarpSize && index < launch.segment_count; index += kWarpSize) {
      const Segment segment = launch.segments[index];
      const auto keys = load_round_keys<Rounds>(launch, segment.key_offset);
      Block chain = segment.iv;
      Block next = load_block(segment.in, segment.size, 0);
      for (uint32_t offset = 0; offset < segment.size; offset += 16) {
        const Block input = next;
        next = load_block(segment.in, segment.size, offset + 16);
        chain = aes::crypt<true>(tables, keys, input ^ chain);
        store_block(segment.out, {0, segment.size}, int32_t(offset), chain);
      }
      launch.results[index] = chain;
    }
  }
};

}  // namespace gpucrypt::kernels
