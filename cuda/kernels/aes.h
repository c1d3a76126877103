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
      : first_entry_(thread.shared + thread.lane() * 4 % kEntryBytes) {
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
    // One dot product extracts the byte, scales it and adds the lane's address, and not on the
    // logic pipe. Left to itself, the compiler may add shared memory's base in a second step.
    const auto first = uint32_t(__cvta_generic_to_shared(first_entry_));
    const uint32_t address = __dp4a(word, kEntryBytes << 8 * Byte, first);
    const auto* entry = static_cast<const uint8_t*>(__cvta_shared_to_generic(address));
#else
    const uint8_t* entry = first_entry_ + (word >> 8 * Byte & 0xFF) * kEntryBytes;
#endif
    return *reinterpret_cast<const uint32_t*>(entry + size_t{Rotation} * kTableBytes);
  }

 private:
  const uint8_t* first_entry_;  // in this lane's bank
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
  static constexpr Shape kShape = {kBlockRowBytes, 0, BankedTables::kBytes, 0, 16};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, Encrypt);
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Piece piece = launch.pieces[index];
      const auto keys = load_round_keys<Rounds>(launch, piece.key_offset);
      map_blocks(thread, piece, range, [&](uint32_t offset, const Block& input, auto load) {
        Block chain{};
        if (BlockMode == Mode::cbc) {
          chain = offset == 0 ? piece.iv : load(offset - 16);
        }
        return aes::crypt<Encrypt>(tables, keys, input) ^ chain;
      });
    });
  }
};

// CTR, and GCM's encryption.
template <int Rounds>
struct AesCounter {
  static constexpr Shape kShape = {kBlockRowBytes, 0, BankedTables::kBytes, 0, 16};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, true);
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Piece piece = launch.pieces[index];
      const auto keys = load_round_keys<Rounds>(launch, piece.key_offset);
      const uint32_t first_last_byte = piece.iv.word[3] >> 24;
      const auto last_byte_at = [&](uint32_t offset) {
        return (first_last_byte + offset / 16) & 0xFF;
      };
      aes::CounterWindow newest;
      const auto move_to = [&](uint32_t offset) {
        newest.move_to(tables, keys, advance_counter(piece.iv, offset / 16, launch.operation.mode));
      };
      move_to(range.begin + thread.lane() * 16);
      aes::CounterWindow window = newest;
      map_blocks(thread, piece, range, [&](uint32_t offset, const Block& input, auto /*load*/) {
        // The whole warp works out a window when its last lane gets there. The rest follow in time.
        const uint32_t row_end = offset | (kBlockRowBytes - 16);  // Ranges start on a row.
        if (last_byte_at(row_end) < kWarpSize) {
          move_to(row_end);
        }
        const uint32_t last_byte = last_byte_at(offset);
        if (last_byte < kWarpSize) {
          window = newest;
        }
        return input ^ window.encrypt(tables, keys, last_byte);
      });
    });
  }
};

// CBC encryption: a thread for each message.
template <int Rounds>
struct AesChains {
  static constexpr Shape kShape = {0, kWarpSize, BankedTables::kBytes, 0, 4};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, true);
    const Range rows = rows_of_warp(launch, thread);
    for (uint32_t index = rows.begin * kWarpSize + thread.lane();
         index < rows.end * kWarpSize && index < launch.piece_count; index += kWarpSize) {
      const Piece piece = launch.pieces[index];
      const auto keys = load_round_keys<Rounds>(launch, piece.key_offset);
      Block chain = piece.iv;
      Block next = load_block(piece.in, piece.size, 0);
      for (uint32_t offset = 0; offset < piece.size; offset += 16) {
        const Block input = next;
        next = load_block(piece.in, piece.size, offset + 16);
        chain = aes::crypt<true>(tables, keys, input ^ chain);
        store_block(piece.out, {0, piece.size}, int32_t(offset), chain);
      }
      launch.results[index] = chain;
    }
  }
};

}  // namespace gpucrypt::kernels
