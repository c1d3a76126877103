// PKCS #7 padding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace gpucrypt {

inline void pad(std::span<uint8_t> block, size_t used) {
  std::ranges::fill(block.subspan(used), uint8_t(block.size() - used));
}

// How many bytes of a decrypted last block are padding, or 0 if they aren't valid. The time taken
// doesn't tell which byte was wrong.
inline size_t padding_size(std::span<const uint8_t> block) {
  // All ones if a < b, for small numbers.
  const auto less = [](uint32_t a, uint32_t b) { return 0 - ((a - b) >> 31); };
  const auto size = uint32_t(block.size());
  const uint32_t claimed = block.back();
  uint32_t wrong = less(size, claimed) & 1;
  for (uint32_t from_end = 0; from_end < size; ++from_end) {
    uint32_t is_padding = less(from_end, claimed);
    asm("" : "+r"(is_padding));  // Or the compiler may turn the mask back into a branch.
    wrong |= is_padding & (block[size - 1 - from_end] ^ claimed);
  }
  return claimed & less(wrong, 1);
}

}  // namespace gpucrypt
