// How a call's input and output may lie. Ciphers work in place or apart.
#pragma once

#include <cstdint>
#include <cstring>

namespace gpucrypt {

inline bool overlap(const void* a, size_t a_size, const void* b, size_t b_size) {
  const uintptr_t distance = reinterpret_cast<uintptr_t>(a) - reinterpret_cast<uintptr_t>(b);
  return distance < b_size || 0 - distance < a_size;
}

inline bool overlap_partly(const void* a, const void* b, size_t size) {
  return a != b && overlap(a, size, b, size);
}

// Input that partly overlaps its output is moved onto it first.
inline const uint8_t* without_overlap(uint8_t* out, const uint8_t* in, size_t size) {
  if (overlap_partly(out, in, size)) [[unlikely]] {
    return static_cast<const uint8_t*>(std::memmove(out, in, size));
  }
  return in;
}

}  // namespace gpucrypt
