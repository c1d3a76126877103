// Loads and stores of 16-byte blocks at any alignment. None touches a byte outside its piece.
#pragma once

#include "cuda/kernels/thread.h"

namespace gpucrypt::kernels {

GPUCRYPT_INLINE uint32_t misalignment(const void* pointer) {
  return uint32_t(reinterpret_cast<uintptr_t>(pointer) % sizeof(Block));
}

GPUCRYPT_INLINE Block load_aligned(const void* from) {
#if defined(__CUDA_ARCH__)
  const uint4 words = *global(static_cast<const uint4*>(from));
  return {{words.x, words.y, words.z, words.w}};
#else
  return *global(static_cast<const Block*>(from));
#endif
}

GPUCRYPT_INLINE void store_aligned(void* to, const Block& block) {
#if defined(__CUDA_ARCH__)
  *global(static_cast<uint4*>(to)) = {block.word[0], block.word[1], block.word[2], block.word[3]};
#else
  *global(static_cast<Block*>(to)) = block;
#endif
}

// The 16 bytes that start `skip` (0 to 15) bytes into `first` and run on into `second`.
GPUCRYPT_INLINE Block join(const Block& first, const Block& second, uint32_t skip) {
  uint32_t words[8] = {first.word[0],  first.word[1],  first.word[2],  first.word[3],
                       second.word[0], second.word[1], second.word[2], second.word[3]};
  // Selections, since registers can't be indexed.
  GPUCRYPT_UNROLL
  for (int i = 0; i < 6; ++i) {
    words[i] = (skip & 8) != 0 ? words[i + 2] : words[i];
  }
  GPUCRYPT_UNROLL
  for (int i = 0; i < 5; ++i) {
    words[i] = (skip & 4) != 0 ? words[i + 1] : words[i];
  }
  Block joined;
  GPUCRYPT_UNROLL
  for (int i = 0; i < 4; ++i) {
    joined.word[i] = shift_right(words[i + 1], words[i], skip % 4 * 8);
  }
  return joined;
}

// The block at `offset` in `size` bytes of data, with zeros for what lies past their end.
GPUCRYPT_INLINE Block load_block(const uint8_t* data, uint32_t size, uint32_t offset) {
  const uint32_t skip = misalignment(data);
  const uint8_t* from = data + offset;
  if (skip == 0 && offset + 16 <= size) {
    return load_aligned(from);
  }
  if (offset >= 16 && offset + 32 <= size) {
    return join(load_aligned(from - skip), load_aligned(from - skip + 16), skip);
  }
  Block block{};
  GPUCRYPT_UNROLL_ON_DEVICE
  for (uint32_t i = 0; i < 16; ++i) {
    if (offset + i < size) {
      block.word[i / 4] |= uint32_t{*global(from + i)} << i % 4 * 8;
    }
  }
  return block;
}

// Stores the part of a block at `offset`, which may be negative, that falls within `range`.
GPUCRYPT_INLINE void store_block(uint8_t* data, Range range, int32_t offset, const Block& block) {
  const auto begin = int32_t(range.begin);
  const auto end = int32_t(range.end);
  if (offset >= begin && offset + 16 <= end && misalignment(data + offset) == 0) {
    store_aligned(data + offset, block);
    return;
  }
  GPUCRYPT_UNROLL_ON_DEVICE
  for (int32_t i = 0; i < 16; ++i) {
    if (offset + i >= begin && offset + i < end) {
      *global(data + (offset + i)) = uint8_t(block.word[i / 4] >> i % 4 * 8);
    }
  }
}

constexpr uint32_t kBlockRowBytes = kWarpSize * sizeof(Block);

// Fills a range of `out` with produce(offset), a row of blocks at a time. Where `out` is
// misaligned, each lane stores an aligned block made of its own start and its neighbour's end:
//
//   blocks     |  lane 31, last row  |       lane 0        |       lane 1        |
//   stores                  |    by lane 0        |    by lane 1        |
template <class Produce>
GPUCRYPT_INLINE void write_rows(const Thread& thread, uint8_t* out, Range range, Produce produce) {
  const uint32_t lane = thread.lane();
  const uint32_t shift = misalignment(out);
  Block previous{};
  // The shift can leave one more store, past the last row that has anything to produce.
  GPUCRYPT_NO_UNROLL
  for (uint32_t row = range.begin; row < range.end + shift; row += kBlockRowBytes) {
    const uint32_t offset = row + lane * 16;
    Block block = row < range.end ? produce(offset) : Block{};
    if (shift != 0) {
      Block neighbour;
      GPUCRYPT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t offered = lane == kWarpSize - 1 ? previous.word[i] : block.word[i];
        neighbour.word[i] = shuffle(offered, (lane - 1) % kWarpSize);
      }
      previous = block;
      block = join(neighbour, block, 16 - shift);
    }
    store_block(out, range, int32_t(offset - shift), block);
  }
}

// Two ways to read the block at an offset in a piece's input.
struct WholeBlocks {
  const uint8_t* in;

  GPUCRYPT_INLINE Block at(uint32_t offset) const { return load_aligned(in + offset); }
  static GPUCRYPT_INLINE bool has(uint32_t /*offset*/) { return true; }
  static GPUCRYPT_INLINE Block trim(const Block& block, uint32_t /*offset*/) { return block; }
};

struct AnyBlocks {
  const uint8_t* in;
  uint32_t end;

  GPUCRYPT_INLINE Block at(uint32_t offset) const { return load_block(in, end, offset); }
  GPUCRYPT_INLINE bool has(uint32_t offset) const { return offset < end; }
  // Zeroes the bytes of a block that would lie past the end.
  GPUCRYPT_INLINE Block trim(Block block, uint32_t offset) const {
    if (offset + 16 > end) {
      GPUCRYPT_UNROLL
      for (uint32_t i = 0; i < 4; ++i) {
        const auto left = int32_t(end - offset - 4 * i);
        block.word[i] &= left >= 4 ? ~0U : left <= 0 ? 0 : (1U << 8 * left) - 1;
      }
    }
    return block;
  }
};

GPUCRYPT_INLINE bool is_aligned(const Piece& piece) {
  return (misalignment(piece.in) | misalignment(piece.out)) == 0;
}

// Replaces each block in a range with map(offset, block, input), where input.at() reads others.
// Whole, aligned rows get a loop of their own, which loads a row while the last is in the rounds.
template <class Map>
GPUCRYPT_INLINE void map_blocks(const Thread& thread, const Piece& piece, Range range, Map map) {
  const uint32_t whole_rows = (range.end - range.begin) / kBlockRowBytes;
  if (whole_rows != 0 && is_aligned(piece)) {
    const WholeBlocks input = {piece.in};
    uint32_t offset = range.begin + thread.lane() * 16;
    const uint32_t last = offset + (whole_rows - 1) * kBlockRowBytes;
    Block next = input.at(offset);
    GPUCRYPT_NO_UNROLL
    for (; offset <= last; offset += kBlockRowBytes) {
      const Block block = next;
      if (offset != last) {
        next = input.at(offset + kBlockRowBytes);
      }
      sync_warp();  // Keeps the assembler from moving that load down towards its use.
      store_aligned(piece.out + offset, map(offset, block, input));
    }
    range.begin += whole_rows * kBlockRowBytes;
  }
  const AnyBlocks input = {piece.in, range.end};
  write_rows(thread, piece.out, range,
             [&](uint32_t offset) { return map(offset, input.at(offset), input); });
}

}  // namespace gpucrypt::kernels
