// Blocks as bytes.
#pragma once

#include <algorithm>
#include <span>

#include "ciphers/portability.h"

namespace gpucrypt {

inline std::span<uint8_t> bytes_of(Block& block) {
  return {reinterpret_cast<uint8_t*>(&block), sizeof(block)};
}

inline std::span<const uint8_t> bytes_of(const Block& block) {
  return {reinterpret_cast<const uint8_t*>(&block), sizeof(block)};
}

// Up to 16 bytes, followed by zeros.
inline Block to_block(std::span<const uint8_t> bytes) {
  Block block{};
  std::ranges::copy(bytes, bytes_of(block).begin());
  return block;
}

}  // namespace gpucrypt
