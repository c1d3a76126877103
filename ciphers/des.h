// Bitsliced DES and 3DES. No branch or address depends on the key or the data.
#pragma once

#include <cstdint>
#include <utility>

#include "ciphers/bitslice.h"
#include "ciphers/des_schedule.h"

namespace gpucrypt::des {

// A mask in every 32 bits of a word.
template <class Word>
GPUCRYPT_INLINE Word spread(uint32_t mask) {
#if !defined(__CUDACC__)
  if constexpr (sizeof(Word) > sizeof(mask)) {
    // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
    typedef uint32_t Masks __attribute__((vector_size(sizeof(Word))));
    return Word(Masks{} + mask);
  }
#endif
  return Word{} | mask;
}

#if defined(__CUDACC__)
// Opaque to the assembler, which would turn a product with a literal 2 into a logic-pipe shift.
__constant__ uint32_t opaque_two = 2;
#endif

template <class Word>
GPUCRYPT_INLINE Word apply_mask(Word word, uint32_t mask) {
#if defined(__CUDA_ARCH__)
  // The S-boxes saturate the logic pipe while the multiplier idles. For a mask of 0 or -1,
  // x ^ mask = (2x + 1) * mask + x.
  Word odd;
  asm("mad.lo.u32 %0, %1, %2, 1;" : "=r"(odd) : "r"(word), "r"(opaque_two));
  return odd * mask + word;
#else
  return word ^ spread<Word>(mask);
#endif
}

template <class Circuits, int Box, class... Words>
GPUCRYPT_INLINE auto sbox(Words... x) {
  // clang-format off
  if constexpr (Box == 0) { return Circuits::s1(x...); }
  if constexpr (Box == 1) { return Circuits::s2(x...); }
  if constexpr (Box == 2) { return Circuits::s3(x...); }
  if constexpr (Box == 3) { return Circuits::s4(x...); }
  if constexpr (Box == 4) { return Circuits::s5(x...); }
  if constexpr (Box == 5) { return Circuits::s6(x...); }
  if constexpr (Box == 6) { return Circuits::s7(x...); }
  if constexpr (Box == 7) { return Circuits::s8(x...); }
  // clang-format on
}

template <class Circuits, int Box, class Word>
GPUCRYPT_INLINE void round_box(Word* target, const Word* source, const uint32_t* masks) {
  constexpr int kTarget[4] = {permuted_bit(4 * Box), permuted_bit(4 * Box + 1),
                              permuted_bit(4 * Box + 2), permuted_bit(4 * Box + 3)};
  const SboxOutput<Word> output = sbox<Circuits, Box>(
      apply_mask(source[expanded_bit(Box, 0)], masks[32 + 2 * Box]), source[4 * Box],
      source[4 * Box + 1], source[4 * Box + 2], source[4 * Box + 3],
      apply_mask(source[expanded_bit(Box, 5)], masks[33 + 2 * Box]));
  GPUCRYPT_UNROLL
  for (int i = 0; i < 4; ++i) {
    target[kTarget[i]] =
        lut3<0x96>(target[kTarget[i]], output.bit[i], spread<Word>(masks[4 * Box + i]));
  }
}

template <class Circuits, class Word, int... Box>
GPUCRYPT_INLINE void round(Word* target, const Word* source, const uint32_t* masks,
                           std::integer_sequence<int, Box...> /*boxes*/) {
  (round_box<Circuits, Box>(target, source, masks), ...);
}

// Which slice of a loaded block the initial permutation moves to bit `bit`.
constexpr int initial_slice(int bit) {
  const int row = bit / 8;
  return loaded_position((row < 4 ? 58 + 2 * row : 49 + 2 * row) - 8 * (bit % 8));
}

// Runs one pass or three over 64 slices, where slice i holds bit i of every block as loaded. The
// permutations only rename slices, and between passes they cancel. Calls meanwhile() before every
// other round.
template <class Circuits, class Word, class Meanwhile>
GPUCRYPT_INLINE void crypt_slices(Word* slices, const Schedule& schedule, int passes,
                                  Meanwhile meanwhile) {
  constexpr auto kBoxes = std::make_integer_sequence<int, 8>{};
  Word left[32];
  Word right[32];
  // Crossed, because every pass starts with the swap that ends the one before it.
  GPUCRYPT_UNROLL
  for (int bit = 0; bit < 32; ++bit) {
    right[bit] = slices[initial_slice(bit)];
    left[bit] = slices[initial_slice(32 + bit)];
  }
  const uint32_t* masks = schedule.mask;
  GPUCRYPT_NO_UNROLL
  for (int pass = 0; pass < passes; ++pass) {
    GPUCRYPT_UNROLL
    for (int bit = 0; bit < 32; ++bit) {
      const Word entering = apply_mask(left[bit], masks[bit]);
      left[bit] = right[bit];
      right[bit] = entering;
    }
    masks += 32;
    // Two rounds a turn keep the loop inside the instruction cache.
    GPUCRYPT_NO_UNROLL
    for (int pair = 0; pair < kRounds / 2; ++pair) {
      meanwhile();
      round<Circuits>(left, right, masks, kBoxes);
      masks += kRoundMasks;
      round<Circuits>(right, left, masks, kBoxes);
      masks += kRoundMasks;
    }
  }
  masks = schedule.mask + exit_masks(passes);
  GPUCRYPT_UNROLL
  for (int bit = 0; bit < 32; ++bit) {
    slices[initial_slice(bit)] = right[bit];
    slices[initial_slice(32 + bit)] = apply_mask(left[bit], masks[bit]);
  }
}

}  // namespace gpucrypt::des
