// AES by table lookup: the fastest kernels, but their addresses depend on secrets. Shared memory
// serves one warp-wide lookup a cycle, which is their speed limit.
#pragma once

#include "ciphers/aes_tables.h"
#include "cuda/kernels/aes_modes.h"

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

  // The whole block fills them together.
  GPUCRYPT_INLINE BankedTables(const Thread& thread, bool encrypt)
      : first_entry_(thread.shared + thread.lane() * 4 % kEntryBytes) {
    const uint32_t* entries = aes::kRoundTables.entry[encrypt ? 1 : 0];
    auto* tables = reinterpret_cast<Block*>(thread.shared);
    for (uint32_t i = thread.index; i < kTableBytes / 16; i += thread.threads_per_block) {
      Block plain;
      Block rotated;
      GPUCRYPT_UNROLL
      for (uint32_t word = 0; word < 4; ++word) {
        plain.word[word] = entries[(16 * i + 4 * word) / kEntryBytes];
        rotated.word[word] = aes::rotate_left(plain.word[word], 8);
      }
      tables[i] = plain;
      tables[kTableBytes / 16 + i] = rotated;
    }
    sync_block();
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

GPUCRYPT_INLINE aes::RoundKeys load_round_keys(Operation operation, const ExpandedKey* key) {
  aes::RoundKeys keys;
  keys.rounds = operation.aes_rounds();
  GPUCRYPT_UNROLL_ON_DEVICE
  for (int place = 0; place <= aes::kMostRounds; ++place) {
    keys.round[place] = load_aligned(key->words + ptrdiff_t{4} * keys.round_at(place));
  }
  return keys;
}

// Encrypts a run's counters. The 256 that differ only in their last byte share a window, which the
// whole warp works out when its last lane gets there. The other lanes follow within a row.
template <Chaining Counting>
class CounterStream {
 public:
  GPUCRYPT_INLINE CounterStream(const BankedTables& tables, const aes::RoundKeys& keys,
                                const Block& first_counter, uint32_t first_offset)
      : tables_(tables), keys_(keys), first_counter_(first_counter) {
    move_to(first_offset);
    window_ = newest_;
  }

  // A lane calls it for each row in turn.
  GPUCRYPT_INLINE Block encrypt(uint32_t offset) {
    const uint32_t row_end = offset | (kBlockRowBytes - 16);  // Runs start on a row.
    if (last_byte_at(row_end) < kWarpSize) {
      move_to(row_end);
    }
    const uint32_t last_byte = last_byte_at(offset);
    if (last_byte < kWarpSize) {
      window_ = newest_;
    }
    return window_.encrypt(tables_, keys_, last_byte);
  }

 private:
  GPUCRYPT_INLINE uint32_t last_byte_at(uint32_t offset) const {
    return ((first_counter_.word[3] >> 24) + offset / 16) & 0xFF;
  }

  GPUCRYPT_INLINE void move_to(uint32_t offset) {
    newest_.move_to(tables_, keys_, advance_counter(first_counter_, offset / 16, Counting));
  }

  const BankedTables& tables_;
  const aes::RoundKeys& keys_;
  const Block& first_counter_;
  aes::CounterWindow newest_;
  aes::CounterWindow window_;
};

template <Mode TheMode, bool Encrypt, Multiplier With = Multiplier::integer>
struct TableAes {
  using Parameter = Launch;
  using Run = ModeRun<TheMode, Encrypt, With>;
  static constexpr bool kForward = Run::kOperation.runs_forward();
  static constexpr bool kCounts = Run::kOperation.uses_counter();
  static constexpr Traits kTraits = {.example = Run::kOperation};
  static constexpr bool kNeedsClmad = With == Multiplier::clmad;
  static constexpr Shape kShape = {
      .row_bytes = kBlockRowBytes, .block_shared_bytes = BankedTables::kBytes, .fewest_warps = 16};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, kForward);
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      crypt_run(launch, thread, tables, index, range);
    });
  }

  static GPUCRYPT_INLINE void crypt_run(const Launch& launch, const Thread& thread,
                                        const BankedTables& tables, uint32_t index, Range range) {
    const Piece piece = piece_at(launch, index);
    const aes::RoundKeys keys = load_round_keys(launch.operation, key_at(launch, piece.key_offset));
    Run run(launch, piece);
    if constexpr (kCounts) {
      CounterStream<Run::kChaining> stream(tables, keys, piece.iv,
                                           range.begin + thread.lane() * 16);
      map_blocks(thread, piece, range, [&](uint32_t offset, const Block& block, auto input) {
        return run.after(offset, block, input, stream.encrypt(offset));
      });
    } else {
      map_blocks(thread, piece, range, [&](uint32_t offset, const Block& block, auto input) {
        return run.after(offset, block, input,
                         aes::crypt<kForward>(tables, keys, run.before(offset, block, input)));
      });
    }
    run.finish(thread, index, range);
  }
};

template <Mode TheMode>
struct SerialTableAes {
  using Parameter = Launch;
  static constexpr Traits kTraits = {.example = {Algorithm::aes128, TheMode, true}};
  static constexpr Shape kShape = {.row_pieces = kWarpSize,
                                   .block_shared_bytes = BankedTables::kBytes};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    const BankedTables tables(thread, true);
    run_serial_mode<TheMode>(launch, thread, [&](const ExpandedKey* key) {
      return [&tables, keys = load_round_keys(launch.operation, key)](const Block& block) {
        return aes::crypt<true>(tables, keys, block);
      };
    });
  }
};

}  // namespace gpucrypt::kernels
