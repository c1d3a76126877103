// PKCS #7 padding, of a block of `size` bytes at the start of a 16-byte buffer.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace gpucrypt {

using BlockBuffer = std::array<uint8_t, 16>;
// Comparing two ByteVectors gives a mask for each byte, with no branch.
using ByteVector = uint8_t __attribute__((vector_size(sizeof(BlockBuffer))));

inline constexpr ByteVector kPositions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

inline void pad(BlockBuffer& block, uint8_t size, uint8_t used) {
  const ByteVector padding = ByteVector{} + uint8_t(size - used);
  const ByteVector padded = kPositions < used ? std::bit_cast<ByteVector>(block) : padding;
  block = std::bit_cast<BlockBuffer>(padded);
}

// How many bytes of a decrypted last block are padding, or 0 if they aren't valid. The time taken
// doesn't tell which byte was wrong.
inline size_t padding_size(const BlockBuffer& block, uint8_t size) {
  const uint8_t claimed = block[size - 1];
  // Beyond a short block this wraps to 248 or more, which no valid padding reaches.
  const ByteVector from_end = uint8_t(size - 1) - kPositions;
  const auto differs = (from_end < claimed) & (std::bit_cast<ByteVector>(block) != claimed);
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(differs);
  const uint64_t wrong = halves[0] | halves[1] | uint64_t{claimed > size};
  return claimed & (0 - size_t{wrong == 0});
}

}  // namespace gpucrypt
