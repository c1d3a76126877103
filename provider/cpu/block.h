// Blocks as bytes.
#pragma once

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

// Up to 16 bytes, followed by zeros.
inline Block to_block(std::span<const uint8_t> bytes) {
  Block block{};
  copy_short(bytes, bytes_of(block).data());
  return block;
}

}  // namespace gpucrypt
