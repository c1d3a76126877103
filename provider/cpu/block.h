// Blocks as bytes.
#pragma once

#include <cstring>
#include <span>

#include "ciphers/portability.h"

namespace gpucrypt {

inline std::span<uint8_t> bytes_of(Block& block) {
  return {reinterpret_cast<uint8_t*>(&block), sizeof(block)};
}

inline std::span<const uint8_t> bytes_of(const Block& block) {
  return {reinterpret_cast<const uint8_t*>(&block), sizeof(block)};
}

// Whole blocks are the usual case, and need no call.
inline void copy_short(std::span<const uint8_t> from, uint8_t* to) {
  if (from.size() == sizeof(Block)) {
    std::memcpy(to, from.data(), sizeof(Block));
  } else if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

// Up to 16 bytes, followed by zeros.
inline Block to_block(std::span<const uint8_t> bytes) {
  Block block{};
  copy_short(bytes, bytes_of(block).data());
  return block;
}

}  // namespace gpucrypt
