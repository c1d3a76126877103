// DES and 3DES one block at a time, for serial modes and short calls. As in stock OpenSSL, the key
// and the data choose addresses in a table, so this is not constant-time. Key set-up is.
//
// A serial mode is as fast as a round is short, so all that can leave the rounds does:
//
// - Each half stays expanded by E, with the six input bits of one S-box in each byte.
// - One table gives an S-box's output already permuted by P and expanded again.
// - A half carries the round key that it will need next, so no XOR waits for the S-boxes.
// - Blocks are chained between the initial and the final permutation.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "ciphers/des_sbox_tables.h"
#include "ciphers/des_schedule.h"

namespace gpucrypt::cpu::scalar_des {

inline constexpr size_t kBlockBytes = 8;

//   byte of an expanded half   7  6  5  4  3  2  1  0
//   S-box, counted from 0      0  2  4  6  1  3  5  7
constexpr int byte_of_box(int box) { return (box % 2 == 0 ? 7 : 3) - box / 2; }

constexpr GPUCRYPT_INLINE uint64_t expand(uint32_t half) {
  return (uint64_t{std::rotr(half, 3)} << 32 | std::rotl(half, 1)) & 0x3F3F3F3F3F3F3F3F;
}

GPUCRYPT_INLINE uint32_t contract(uint64_t half) {
  return std::rotl(uint32_t(half >> 32), 3) | std::rotr(uint32_t(half), 1);
}

// For each byte of an expanded half and each value of it, its share of the round function.
alignas(64) inline constexpr auto kRoundTable = [] {
  std::array<std::array<uint64_t, 64>, 8> table{};
  for (int box = 0; box < 8; ++box) {
    for (int input = 0; input < 64; ++input) {
      const uint32_t output =
          des::kSboxTables[box][(input >> 4 & 2) | (input & 1)][input >> 1 & 15];
      uint32_t permuted = 0;
      for (int bit = 0; bit < 4; ++bit) {
        permuted |= (output >> (3 - bit) & 1) << (31 - des::permuted_bit(4 * box + bit));
      }
      table[byte_of_box(box)][input] = expand(permuted);
    }
  }
  return table;
}();

// For each bit of a key as loaded, where it goes in each round key.
alignas(64) inline constexpr auto kKeyTable = [] {
  std::array<std::array<uint64_t, des::kRounds>, 64> table{};
  for (int round = 0; round < des::kRounds; ++round) {
    for (int bit = 0; bit < 48; ++bit) {
      const int position = 8 * byte_of_box(bit / 6) + 5 - bit % 6;
      table[des::subkey_source(round, bit)][round] |= uint64_t{1} << position;
    }
  }
  return table;
}();

// With round keys k[0] to k[15] and zeros on either side of them, change[i] is k[i - 2] ^ k[i]:
// what turns the key that a half carried into the one that it needs.
inline constexpr size_t kChanges = des::kRounds + 2;
struct PassKey {
  uint64_t change[kChanges];
};

// `Word` is a vector of uint64_t.
template <class Word>
GPUCRYPT_INLINE void expand_key(uint64_t key, bool forward, PassKey& pass) {
  constexpr size_t kRoundsInWord = sizeof(Word) / sizeof(uint64_t);
  constexpr size_t kWords = des::kRounds / kRoundsInWord;
  Word round_keys[kWords] = {};
  GPUCRYPT_NO_UNROLL
  for (int byte = 0; byte < 8; ++byte, key >>= 8) {
    GPUCRYPT_UNROLL
    for (int bit = 1; bit < 8; ++bit) {  // Bit 0 is for parity.
      const Word is_set = Word{} + (0 - (key >> bit & 1));
      GPUCRYPT_UNROLL
      for (size_t i = 0; i < kWords; ++i) {
        Word places;
        std::memcpy(&places, &kKeyTable[8 * byte + bit][i * kRoundsInWord], sizeof(places));
        round_keys[i] |= places & is_set;
      }
    }
  }
  const auto round_key = [&](size_t i) {
    return i < des::kRounds ? round_keys[i / kRoundsInWord][i % kRoundsInWord] : 0;
  };
  GPUCRYPT_UNROLL
  for (size_t i = 0; i < kChanges; ++i) {
    pass.change[forward ? i : kChanges - 1 - i] = (i >= 2 ? round_key(i - 2) : 0) ^ round_key(i);
  }
}

// A block after the initial permutation.
struct Halves {
  uint64_t left;
  uint64_t right;

  GPUCRYPT_INLINE Halves operator^(const Halves& other) const {
    return {left ^ other.left, right ^ other.right};
  }
};

// The initial permutation transposes the block as a matrix of 8 by 8 bits, and then gathers the
// even bytes in one half and the odd ones in the other. Each step swaps the bits in `mask` with
// those `distance` above them, and undoes itself.
struct BitSwap {
  int distance;
  uint64_t mask;

  GPUCRYPT_INLINE uint64_t operator()(uint64_t bits) const {
    const uint64_t differing = (bits ^ bits >> distance) & mask;
    return bits ^ differing ^ differing << distance;
  }
};
inline constexpr BitSwap kInitialPermutation[] = {{7, 0x00AA00AA00AA00AA},
                                                  {14, 0x0000CCCC0000CCCC},
                                                  {28, 0x00000000F0F0F0F0},
                                                  {8, 0x0000FF000000FF00},
                                                  {16, 0x00000000FFFF0000}};

GPUCRYPT_INLINE Halves to_halves(uint64_t block) {
  GPUCRYPT_UNROLL
  for (const BitSwap& swap : kInitialPermutation) {
    block = swap(block);
  }
  return {expand(uint32_t(block)), expand(uint32_t(block >> 32))};
}

GPUCRYPT_INLINE uint64_t to_block(const Halves& halves) {
  uint64_t block = uint64_t{contract(halves.right)} << 32 | contract(halves.left);
  GPUCRYPT_UNROLL
  for (int i = std::size(kInitialPermutation) - 1; i >= 0; --i) {
    block = kInitialPermutation[i](block);
  }
  return block;
}

// Hides how a value was made, so that the compiler can't turn a tree of XORs into a longer chain.
GPUCRYPT_INLINE uint64_t opaque(uint64_t value) {
  asm("" : "+r"(value));
  return value;
}

GPUCRYPT_INLINE uint64_t run_round(uint64_t target, uint64_t key_change, uint64_t source) {
  const auto share = [source](int byte) { return kRoundTable[byte][uint8_t(source >> 8 * byte)]; };
  // Bytes 0, 3 and 7 take one instruction to pick out, and so arrive first.
  const uint64_t early = opaque(opaque(opaque(target ^ key_change) ^ share(0)) ^
                                opaque(share(7) ^ kRoundTable[3][uint32_t(source) >> 24]));
  const uint64_t late = opaque(opaque(share(2) ^ share(5)) ^ share(6));
  return opaque(early ^ opaque(share(1) ^ share(4))) ^ late;
}

// The rounds of several blocks overlap.
template <size_t Count>
GPUCRYPT_INLINE void crypt(Halves (&blocks)[Count], const PassKey* passes, int pass_count) {
  for (const PassKey* pass = passes; pass != passes + pass_count; ++pass) {
    GPUCRYPT_UNROLL
    for (Halves& block : blocks) {
      block.right ^= pass->change[0];
    }
    GPUCRYPT_NO_UNROLL
    for (int round = 0; round < des::kRounds; round += 2) {
      GPUCRYPT_UNROLL
      for (Halves& block : blocks) {
        block.left = run_round(block.left, pass->change[round + 1], block.right);
      }
      GPUCRYPT_UNROLL
      for (Halves& block : blocks) {
        block.right = run_round(block.right, pass->change[round + 2], block.left);
      }
    }
    GPUCRYPT_UNROLL
    for (Halves& block : blocks) {
      block = {block.right, block.left ^ pass->change[des::kRounds + 1]};
    }
  }
}

}  // namespace gpucrypt::cpu::scalar_des
