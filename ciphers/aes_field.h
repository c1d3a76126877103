// AES's byte arithmetic (FIPS 197), four bytes at a time and free of branches and lookups. It
// yields the kernels' tables at compile time and their round keys at run time.
#pragma once

#include <cstdint>

#include "ciphers/portability.h"

namespace gpucrypt::aes {

constexpr int kMostRounds = 14;
constexpr uint32_t kEachByte = 0x01010101;

constexpr uint32_t rotate_left(uint32_t word, int bits) {
  return word << bits | word >> (32 - bits);
}

constexpr uint32_t double_bytes(uint32_t a) {
  return (a & 0x7F * kEachByte) << 1 ^ (a >> 7 & kEachByte) * 0x1B;
}

constexpr uint32_t multiply_bytes(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int bit = 0; bit < 8; ++bit) {
    product ^= a & (b >> bit & kEachByte) * 0xFF;
    a = double_bytes(a);
  }
  return product;
}

// The S-box: inversion, as the 254th power, then the affine map.
constexpr uint32_t substitute_bytes(uint32_t x) {
  const auto square = [](uint32_t y) { return multiply_bytes(y, y); };
  const uint32_t x2 = square(x);
  const uint32_t x3 = multiply_bytes(x2, x);
  const uint32_t x12 = square(square(x3));
  const uint32_t x240 = square(square(square(square(multiply_bytes(x12, x3)))));
  const uint32_t inverse = multiply_bytes(multiply_bytes(x240, x12), x2);
  uint32_t result = inverse ^ 0x63 * kEachByte;
  for (int bits = 1; bits <= 4; ++bits) {
    const uint32_t wrapped = ((1U << bits) - 1) * kEachByte;
    result ^= (inverse << bits & ~wrapped) | (inverse >> (8 - bits) & wrapped);
  }
  return result;
}

// The first column of the MixColumns matrix and of its inverse, top row in the low byte.
constexpr uint32_t kMixColumn = 0x03010102;
constexpr uint32_t kUnmixColumn = 0x0B0D090E;

// Row r becomes 2 * (a[r] + a[r+1]) + a[r+1] + (a[r+2] + a[r+3]).
constexpr uint32_t mix_column(uint32_t column) {
  const uint32_t next = rotate_left(column, 24);
  return double_bytes(column ^ next) ^ next ^ rotate_left(column ^ next, 16);
}

// The inverse is the same, after adding 4 * (a[r] + a[r+2]) to row r.
constexpr uint32_t unmix_column(uint32_t column) {
  return mix_column(column ^ double_bytes(double_bytes(column ^ rotate_left(column, 16))));
}

// What a byte in the top row adds to its column in a round: [0] decrypting, [1] encrypting.
struct RoundTables {
  uint32_t entry[2][256];
};

constexpr RoundTables make_round_tables() {
  RoundTables tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    const uint32_t substituted = substitute_bytes(byte * kEachByte);
    tables.entry[1][byte] = multiply_bytes(kMixColumn, substituted);
    tables.entry[0][substituted & 0xFF] = multiply_bytes(kUnmixColumn, byte * kEachByte);
  }
  return tables;
}

GPUCRYPT_TABLE RoundTables kRoundTables = make_round_tables();

}  // namespace gpucrypt::aes
