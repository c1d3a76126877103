// Gates and transposition on words whose every bit belongs to a different block. A word is a
// uint32_t on the GPU and a vector of uint64_t on the CPU.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "ciphers/portability.h"

#if defined(__AVX512F__) && !defined(__CUDACC__)
#include <immintrin.h>
#endif

namespace gpucrypt {

template <class Word>
struct SboxOutput {
  Word bit[4];
};

// The function of two inputs whose truth table is `Table`, with b = 0xC and c = 0xA.
template <unsigned Table, class Word>
GPUCRYPT_INLINE Word lut2(Word b, Word c) {
  if constexpr (Table == 0x6 || Table == 0x9) {
    return Table == 0x6 ? b ^ c : ~(b ^ c);
  } else if constexpr (std::popcount(Table) == 3) {
    return ~lut2<Table ^ 15>(b, c);
  } else {
    const Word none{};
    return ((Table & 1) != 0 ? ~b & ~c : none) | ((Table & 2) != 0 ? ~b & c : none) |
           ((Table & 4) != 0 ? b & ~c : none) | ((Table & 8) != 0 ? b & c : none);
  }
}

// The function of three inputs whose truth table is `Table`, with a = 0xF0, b = 0xCC and c = 0xAA.
// It is one instruction on the GPU and on AVX-512.
template <unsigned Table, class Word>
GPUCRYPT_INLINE Word lut3(Word a, Word b, Word c) {
#if defined(__CUDA_ARCH__)
  Word result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(Table));
  return result;
#else
#if defined(__AVX512F__) && !defined(__CUDACC__)
  if constexpr (sizeof(Word) == sizeof(__m512i)) {
    return Word(_mm512_ternarylogic_epi32(__m512i(a), __m512i(b), __m512i(c), Table));
  }
#endif
  // The function where a = 0, and what a = 1 changes.
  return lut2<(Table & 15)>(b, c) ^ (a & lut2<((Table ^ Table >> 4) & 15)>(b, c));
#endif
}

// Swaps the upper `Span` bits of every group of 2 * Span in `low` with the lower ones in `high`.
template <class Lane, int Span, class Word>
GPUCRYPT_INLINE void swap_bit_groups(Word& low, Word& high) {
  constexpr Lane kLower = Lane(~Lane{0}) / ((Lane{1} << Span) + 1);
  const Word a = low;
  const Word b = high;
#if defined(__CUDA_ARCH__)
  if constexpr (Span >= 8) {
    low = __byte_perm(a, b, Span == 16 ? 0x5410 : 0x6240);
    high = __byte_perm(a, b, Span == 16 ? 0x7632 : 0x7351);
    return;
  }
#endif
  if constexpr (kHasLut3) {
    constexpr unsigned kSelect = 0xE4;  // c ? a : b
    low = lut3<kSelect>(a, Word(b << Span), Word(Word{} | kLower));
    high = lut3<kSelect>(Word(a >> Span), b, Word(Word{} | kLower));
  } else {
    const Word differing = ((a >> Span) ^ b) & kLower;
    low = a ^ (differing << Span);
    high = b ^ differing;
  }
}

// Swaps `Span`-bit groups between `Count` words, `Stride` apart, then groups of half that size, and
// so on until neighbours have been paired.
template <class Lane, int Count, int Span, int Stride, class Word>
GPUCRYPT_INLINE void transpose_steps(Word* words) {
  GPUCRYPT_UNROLL
  for (int pair = 0; pair < Count / 2; ++pair) {
    swap_bit_groups<Lane, Span>(words[pair * Stride], words[(pair + Count / 2) * Stride]);
  }
  if constexpr (Count > 2) {
    transpose_steps<Lane, Count / 2, Span / 2, Stride>(words);
    transpose_steps<Lane, Count / 2, Span / 2, Stride>(words + Count / 2 * Stride);
  }
}

// Transposes, in each lane of the words, a square matrix of bits:
//
//   before: bit j of words[i] is bit j of block i
//   after:  bit j of words[i] is bit i of block j
//
// Eight words at a time, so that each group stays in a CPU's registers for three steps.
template <class Lane, class Word>
GPUCRYPT_INLINE void transpose(Word* words) {
  constexpr int kBits = 8 * sizeof(Lane);
  GPUCRYPT_UNROLL
  for (int column = 0; column < 8; ++column) {
    transpose_steps<Lane, kBits / 8, kBits / 2, 8>(words + column);
  }
  GPUCRYPT_UNROLL
  for (int row = 0; row < kBits; row += 8) {
    transpose_steps<Lane, 8, 4, 1>(words + row);
  }
}

}  // namespace gpucrypt
