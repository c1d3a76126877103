// DES's key schedule (FIPS 46-3), as masks for the bitsliced rounds in des.h.
//
// A round XORs 48 key bits into the expanded half. Thirty-two of those come for free: the round
// before writes that half with a three-input XOR, whose spare input swaps the key bits that the
// half carries for the ones that it needs next. Only the 16 bits that the expansion repeats cost an
// operation. Every mask is then the XOR of two key bits, and which two is known at compile time, so
// expanding a key takes no secret branch or address, and GPU threads can share the work.
#pragma once

#include <cstdint>

#include "ciphers/portability.h"

namespace gpucrypt::des {

constexpr int kRounds = 16;

// Where masks lie in a schedule:
//
//   schedule  [pass] [pass] [pass] [32: exit after one pass] [32: exit after three]
//   pass      [32: entry] [round] x 16
//   round     [32: four outputs of each box] [16: first and last input of each box]
constexpr int kRoundMasks = 48;
constexpr int kPassMasks = 32 + kRounds * kRoundMasks;
constexpr int kScheduleMasks = 3 * kPassMasks + 2 * 32;
constexpr int exit_masks(int passes) { return 3 * kPassMasks + (passes == 1 ? 0 : 32); }

struct alignas(16) Schedule {
  uint32_t mask[kScheduleMasks];  // each all zeros or all ones
};

// A key is three DES keys in six little-endian words, then a word of zeros.
constexpr int kKeyWords = 7;
constexpr uint8_t kZeroKeyBit = 192;
constexpr uint8_t kNoOutput = 32;

struct alignas(4) MaskRecipe {
  uint8_t old_key_bit;
  uint8_t new_key_bit;
  uint8_t output;  // the S-box output that meets this mask, which a circuit may give inverted
};

struct Recipes {
  MaskRecipe mask[kScheduleMasks];
};

// The standard numbers bits from 1 at the top of the first byte; little-endian loads do not.
constexpr int loaded_position(int standard_bit) { return (standard_bit - 1) ^ 7; }

// Which bit of the right half is input `input` of box `box`: the expansion E.
constexpr int expanded_bit(int box, int input) { return (4 * box + input + 31) % 32; }

// Which bit of the left half receives S-box output `output`: the inverse of the permutation P.
constexpr int permuted_bit(int output) {
  constexpr uint8_t kP[32] = {16, 7, 20, 21, 29, 12, 28, 17, 1,  15, 23, 26, 5,  18, 31, 10,
                              2,  8, 24, 14, 32, 27, 3,  9,  19, 13, 30, 6,  22, 11, 4,  25};
  int bit = 0;
  while (kP[bit] != output + 1) {
    ++bit;
  }
  return bit;
}

// Which bit of a 64-bit key is bit `bit` of the subkey of round `round`.
constexpr int subkey_source(int round, int bit) {
  constexpr uint8_t kPc1[56] = {57, 49, 41, 33, 25, 17, 9,  1,  58, 50, 42, 34, 26, 18,
                                10, 2,  59, 51, 43, 35, 27, 19, 11, 3,  60, 52, 44, 36,
                                63, 55, 47, 39, 31, 23, 15, 7,  62, 54, 46, 38, 30, 22,
                                14, 6,  61, 53, 45, 37, 29, 21, 13, 5,  28, 20, 12, 4};
  constexpr uint8_t kPc2[48] = {14, 17, 11, 24, 1,  5,  3,  28, 15, 6,  21, 10, 23, 19, 12, 4,
                                26, 8,  16, 7,  27, 20, 13, 2,  41, 52, 31, 37, 47, 55, 30, 40,
                                51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32};
  constexpr uint8_t kRotation[kRounds] = {1,  2,  4,  6,  8,  10, 12, 14,
                                          15, 17, 19, 21, 23, 25, 27, 28};
  const int chosen = kPc2[bit] - 1;
  return loaded_position(kPc1[chosen / 28 * 28 + (chosen + kRotation[round]) % 28]);
}

// One of the three passes of EDE, seen as the key bits that its rounds use.
struct PassKeys {
  int key;
  bool forward;

  constexpr uint8_t input(int round, int bit) const {
    if (round < 0 || round >= kRounds) {
      return kZeroKeyBit;
    }
    return uint8_t(64 * key + subkey_source(forward ? round : kRounds - 1 - round, bit));
  }

  // The key bit that a bit of a half carries into `round`: that of the middle input that it feeds.
  constexpr uint8_t carried(int round, int half_bit) const {
    return input(round, half_bit / 4 * 6 + half_bit % 4 + 1);
  }
};

constexpr void make_round_recipes(const PassKeys& keys, int round, MaskRecipe* recipes) {
  for (int output = 0; output < 32; ++output) {
    const int bit = permuted_bit(output);
    recipes[output] = {keys.carried(round - 1, bit), keys.carried(round + 1, bit), uint8_t(output)};
  }
  for (int edge = 0; edge < 16; ++edge) {
    const int box = edge / 2;
    const int input = edge % 2 * 5;
    recipes[32 + edge] = {keys.carried(round, expanded_bit(box, input)),
                          keys.input(round, 6 * box + input), kNoOutput};
  }
}

constexpr Recipes make_recipes(bool encrypt) {
  const PassKeys passes[3] = {
      {encrypt ? 0 : 2, encrypt}, {1, !encrypt}, {encrypt ? 2 : 0, encrypt}};
  const auto left_over = [&](int pass, int bit) {
    return pass < 0 ? kZeroKeyBit : passes[pass].carried(kRounds - 1, bit);
  };
  Recipes recipes{};
  for (int pass = 0; pass < 3; ++pass) {
    const int entry = pass * kPassMasks;
    for (int bit = 0; bit < 32; ++bit) {
      recipes.mask[entry + bit] = {left_over(pass - 1, bit), passes[pass].carried(0, bit),
                                   kNoOutput};
    }
    for (int round = 0; round < kRounds; ++round) {
      make_round_recipes(passes[pass], round, &recipes.mask[entry + 32 + round * kRoundMasks]);
    }
  }
  for (int bit = 0; bit < 32; ++bit) {
    recipes.mask[exit_masks(1) + bit] = {left_over(0, bit), kZeroKeyBit, kNoOutput};
    recipes.mask[exit_masks(3) + bit] = {left_over(2, bit), kZeroKeyBit, kNoOutput};
  }
  return recipes;
}

GPUCRYPT_TABLE Recipes kRecipes[2] = {make_recipes(false), make_recipes(true)};

// `inverted_outputs` is the kInverted of the circuits that will use the mask.
GPUCRYPT_INLINE uint32_t make_mask(MaskRecipe recipe, const uint32_t* key,
                                   uint32_t inverted_outputs) {
  const uint32_t bit = key[recipe.old_key_bit / 32] >> recipe.old_key_bit % 32 ^
                       key[recipe.new_key_bit / 32] >> recipe.new_key_bit % 32 ^
                       uint32_t(uint64_t{inverted_outputs} >> recipe.output);
  return 0 - (bit & 1);
}

}  // namespace gpucrypt::des
