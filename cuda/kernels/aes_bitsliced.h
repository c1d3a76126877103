// Bitsliced AES: no address depends on a secret. A lane holds its blocks of eight rows in 32
// registers, and the logic pipe is the speed limit.
#pragma once

#include "ciphers/aes_bitsliced.h"
#include "cuda/kernels/aes_modes.h"

namespace gpucrypt::kernels {

// A warp's round keys, sliced into shared memory.
class SlicedKeys {
 public:
  static constexpr uint32_t kBytes = (aes::kMostRounds + 1) * sizeof(aes::Slices);

  GPUCRYPT_INLINE SlicedKeys(const Launch& launch, const Thread& thread)
      : launch_(launch),
        thread_(thread),
        rounds_(launch.operation.aes_rounds()),
        keys_(reinterpret_cast<aes::Slices*>(thread.shared +
                                             size_t{kBytes} * thread.warp_in_block())) {}

  GPUCRYPT_INLINE ~SlicedKeys() {
    if (key_offset_ != kNoKeyOffset) {
      for_each_round([&](int round) { keys_[round] = {}; });
    }
  }

  GPUCRYPT_INLINE void use_key(uint32_t key_offset) {
    if (key_offset != key_offset_) {
      key_offset_ = key_offset;
      const uint32_t* words = *global(&key_at(launch_, key_offset)->words);
      for_each_round([&](int round) { aes::slice_round_key(words, round, rounds_, keys_[round]); });
    }
  }

  template <bool Forward>
  GPUCRYPT_INLINE void crypt(aes::Slices& blocks) const {
    aes::crypt_slices<Forward>(blocks, keys_, rounds_);
  }

 private:
  // A lane for each, once no lane is reading the last key.
  template <class Step>
  GPUCRYPT_INLINE void for_each_round(Step step) const {
    sync_warp();
    if (int(thread_.lane()) <= rounds_) {
      step(int(thread_.lane()));
    }
    sync_warp();
  }

  const Launch& launch_;
  const Thread& thread_;
  int rounds_;
  aes::Slices* keys_;
  uint32_t key_offset_ = kNoKeyOffset;
};

// Takes out the first block, moves the others up, and puts a new one last. It lets a loop that
// isn't unrolled go through registers, which can't be indexed.
GPUCRYPT_INLINE Block cycle(aes::Slices& blocks, const Block& last) {
  const Block first = blocks.block(0);
  GPUCRYPT_UNROLL_ON_DEVICE
  for (int i = 1; i < aes::Slices::kBlocks; ++i) {
    blocks.set_block(i - 1, blocks.block(i));
  }
  blocks.set_block(aes::Slices::kBlocks - 1, last);
  return first;
}

template <Mode TheMode, bool Encrypt, Multiplier With = Multiplier::integer>
struct BitslicedAes {
  using Parameter = Launch;
  using Run = ModeRun<TheMode, Encrypt, With>;
  static constexpr bool kForward = Run::kOperation.runs_forward();
  static constexpr uint32_t kRows = aes::Slices::kBlocks;
  static constexpr uint32_t kStepBytes = kRows * kBlockRowBytes;
  // Eight copies of an integer multiplication would overflow the instruction cache.
  static constexpr bool kUnrollsOutput = !Run::kHashes || With == Multiplier::clmad;
  static constexpr Traits kTraits = {.example = Run::kOperation, .constant_time = true};
  static constexpr bool kNeedsClmad = With == Multiplier::clmad;
  static constexpr Shape kShape = {
      .row_bytes = kBlockRowBytes, .rows_at_once = kRows, .warp_shared_bytes = SlicedKeys::kBytes};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    SlicedKeys keys(launch, thread);
    for_each_run<kBlockRowBytes, kRows>(launch, thread, [&](uint32_t index, Range range) {
      crypt_run(launch, thread, keys, index, range);
    });
  }

  static GPUCRYPT_INLINE void crypt_run(const Launch& launch, const Thread& thread,
                                        SlicedKeys& keys, uint32_t index, Range range) {
    const Piece piece = piece_at(launch, index);
    keys.use_key(piece.key_offset);
    Run run(launch, piece);
    GPUCRYPT_NO_UNROLL
    for (uint32_t begin = range.begin; begin < range.end; begin += kStepBytes) {
      crypt_rows(thread, keys, run, piece, {begin, lesser(begin + kStepBytes, range.end)});
    }
    run.finish(thread, index, range);
  }

  // Up to eight rows. Whole, aligned ones get their loads and stores unrolled.
  static GPUCRYPT_INLINE void crypt_rows(const Thread& thread, const SlicedKeys& keys, Run& run,
                                         const Piece& piece, Range rows) {
    const bool is_whole = rows.end - rows.begin == kStepBytes && is_aligned(piece);
    const WholeBlocks whole = {piece.in};
    const AnyBlocks any = {piece.in, rows.end};
    const auto offset_of = [&](int row) {
      return rows.begin + row * kBlockRowBytes + thread.lane() * 16;
    };
    const auto before = [&](uint32_t offset, auto input) {
      return run.before(offset, Run::kIsStream ? Block{} : input.at(offset), input);
    };
    const auto after = [&](uint32_t offset, auto input, const Block& ciphered) {
      return run.after(offset, Run::kIsStream ? input.at(offset) : Block{}, input, ciphered);
    };

    aes::Slices blocks{};
    if (is_whole) {
      GPUCRYPT_UNROLL_ON_DEVICE
      for (int row = 0; row < int{kRows}; ++row) {
        blocks.set_block(row, before(offset_of(row), whole));
      }
    } else {
      GPUCRYPT_NO_UNROLL
      for (int row = 0; row < int{kRows}; ++row) {
        cycle(blocks, any.has(offset_of(row)) ? before(offset_of(row), any) : Block{});
      }
    }

    keys.crypt<kForward>(blocks);

    if (kUnrollsOutput && is_whole) {
      // All loads before any store, or each would wait for the one before.
      GPUCRYPT_UNROLL_ON_DEVICE
      for (int row = 0; row < int{kRows}; ++row) {
        blocks.set_block(row, after(offset_of(row), whole, blocks.block(row)));
      }
      GPUCRYPT_UNROLL_ON_DEVICE
      for (int row = 0; row < int{kRows}; ++row) {
        store_aligned(piece.out + offset_of(row), blocks.block(row));
      }
    } else {
      write_rows(thread, piece.out, rows,
                 [&](uint32_t offset) { return after(offset, any, cycle(blocks, {})); });
    }
  }
};

template <Mode TheMode>
struct SerialBitslicedAes {
  using Parameter = Launch;
  static constexpr Traits kTraits = {.example = {Algorithm::aes128, TheMode, true},
                                     .constant_time = true};
  static constexpr Shape kShape = {.row_pieces = kWarpSize};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    run_serial_mode<TheMode>(launch, thread, [&](const ExpandedKey* key) {
      return [&launch, key](const Block& block) {
        return aes::encrypt_block(*global(&key->words), launch.operation.aes_rounds(), block);
      };
    });
  }
};

}  // namespace gpucrypt::kernels
