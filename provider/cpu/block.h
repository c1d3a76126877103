// Blocks as bytes.
#pragma once

#include <bit>
#include <cstring>
#include <span>

#include "ciphers/portability.h"

namespace gpucrypt {

using Bytes = std::span<const uint8_t>;

inline std::span<uint8_t> bytes_of(Block& block) {
  return {reinterpret_cast<uint8_t*>(&block), sizeof(block)};
}

inline std::span<const uint8_t> bytes_of(const Block& block) {
  return {reinterpret_cast<const uint8_t*>(&block), sizeof(block)};
}

// From `Width` to twice as many bytes, as two moves that may overlap.
template <size_t Width>
void copy_both_ends(std::span<const uint8_t> from, uint8_t* to) {
  std::memcpy(to, from.data(), Width);
  std::memcpy(to + from.size() - Width, from.data() + from.size() - Width, Width);
}

// Up to 16 bytes, with no call.
inline void copy_short(std::span<const uint8_t> from, uint8_t* to) {
  if (from.size() == sizeof(Block)) {
    std::memcpy(to, from.data(), sizeof(Block));
  } else if (from.size() >= 8) {
    copy_both_ends<8>(from, to);
  } else if (from.size() >= 4) {
    copy_both_ends<4>(from, to);
  } else if (from.size() >= 2) {
    copy_both_ends<2>(from, to);
  } else if (!from.empty()) {
    *to = from.front();
  }
}

// In one store. A load that spans several recent stores has to wait for them to reach the cache.
GPUCRYPT_INLINE Block join_halves(uint64_t first, uint64_t second) {
  using Halves = uint64_t __attribute__((vector_size(16)));
  return std::bit_cast<Block>(Halves{first, second});
}

// Up to 16 bytes, followed by zeros. It reads nothing beyond them.
GPUCRYPT_INLINE Block to_block(Bytes bytes) {
  const size_t size = bytes.size();
  const auto read = [&](auto word, size_t at) {
    std::memcpy(&word, &bytes[at], sizeof(word));
    return uint64_t{word};
  };
  if (size > 8) {
    return join_halves(read(uint64_t{}, 0), read(uint64_t{}, size - 8) >> 8 * (16 - size));
  }
  if (size >= 4) {
    return join_halves(read(uint32_t{}, 0) | read(uint32_t{}, size - 4) << 8 * (size - 4), 0);
  }
  uint64_t first = 0;
  for (size_t at = 0; at < size; ++at) {
    first |= uint64_t{bytes[at]} << 8 * at;
  }
  return join_halves(first, 0);
}

}  // namespace gpucrypt
