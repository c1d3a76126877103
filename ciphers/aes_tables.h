// AES rounds by table lookup, for the GPU. `Tables::get<Rotation, Byte>(word)` gives the entry of
// kRoundTables for that byte of the word, rotated left by Rotation (0 or 1) bytes.
#pragma once

#include "ciphers/aes_field.h"

namespace gpucrypt::aes {

// Registers can't be indexed, so a round's key has the same place whatever the key's size. Shorter
// keys skip some of the rounds in the middle:
//
//   place     0  1  2  3  4  5  6  7 ... 14
//   AES-128   0  1  2              3 ... 10
//   AES-192   0  1  2  3  4        5 ... 12
//   AES-256   0  1  2  3  4  5  6  7 ... 14
struct RoundKeys {
  static constexpr int kFirstOptional = 3;
  static constexpr int kPastOptional = 7;

  Block round[kMostRounds + 1];
  int rounds;

  // Which round's key belongs in a place. What a skipped place gets doesn't matter.
  GPUCRYPT_INLINE int round_at(int place) const {
    return place < kPastOptional ? place : place - (kMostRounds - rounds);
  }
};

// Bit 4 * column + row stands for that byte of the state.
constexpr unsigned kAllBytes = 0xFFFF;

// The table entry of the byte that ShiftRows brings to this column and row, if among `Bytes`.
template <bool Encrypt, int Column, int Row, unsigned Bytes = kAllBytes, class Tables>
GPUCRYPT_INLINE uint32_t shifted_entry(const Tables& tables, const Block& state) {
  constexpr int kSource = (Encrypt ? Column + Row : Column + 4 - Row) % 4;
  if constexpr ((Bytes >> (4 * kSource + Row) & 1) != 0) {
    return tables.template get<Row % 2, Row>(state.word[kSource]);
  } else {
    return 0;
  }
}

// Rows 2 and 3 use the tables of rows 0 and 1 and are rotated together. The key joins them before
// the rotation, which makes a column two three-input XORs and one byte permutation.
template <bool Encrypt, int Column, unsigned Bytes, class Tables>
GPUCRYPT_INLINE uint32_t round_column(const Tables& tables, const Block& state, const Block& key) {
  const uint32_t lower = shifted_entry<Encrypt, Column, 2, Bytes>(tables, state) ^
                         shifted_entry<Encrypt, Column, 3, Bytes>(tables, state) ^ key.word[Column];
  return shifted_entry<Encrypt, Column, 0, Bytes>(tables, state) ^
         shifted_entry<Encrypt, Column, 1, Bytes>(tables, state) ^ rotate_left(lower, 16);
}

// A round is linear in its lookups, so it can be run on some `Bytes` now and on the rest later.
template <bool Encrypt, unsigned Bytes = kAllBytes, class Tables>
GPUCRYPT_INLINE Block mix_round(const Tables& tables, const Block& state, const Block& key) {
  return {{round_column<Encrypt, 0, Bytes>(tables, state, key),
           round_column<Encrypt, 1, Bytes>(tables, state, key),
           round_column<Encrypt, 2, Bytes>(tables, state, key),
           round_column<Encrypt, 3, Bytes>(tables, state, key)}};
}

// The last round needs the bare S-box, which the same tables hold. An encryption entry has it in
// its third byte. A decryption entry's four bytes XOR to it, as 14 ^ 9 ^ 13 ^ 11 = 1.
template <bool Encrypt, int Column, class Tables>
GPUCRYPT_INLINE uint32_t last_column(const Tables& tables, const Block& state) {
  const uint32_t a = shifted_entry<Encrypt, Column, 0>(tables, state);
  const uint32_t b = shifted_entry<Encrypt, Column, 1>(tables, state);
  const uint32_t c = shifted_entry<Encrypt, Column, 2>(tables, state);
  const uint32_t d = shifted_entry<Encrypt, Column, 3>(tables, state);
  if constexpr (Encrypt) {
    return pick_bytes<0x5410>(pick_bytes<0x0062>(a, b), pick_bytes<0x0062>(c, d));
  } else {
    const uint32_t ab = pick_bytes<0x5410>(a, b) ^ pick_bytes<0x7632>(a, b);
    const uint32_t cd = pick_bytes<0x5410>(c, d) ^ pick_bytes<0x7632>(c, d);
    return pick_bytes<0x6420>(ab, cd) ^ pick_bytes<0x7531>(ab, cd);
  }
}

template <bool Encrypt, int Begin, int End, class Tables>
GPUCRYPT_INLINE Block mix_rounds(const Tables& tables, const RoundKeys& keys, Block state) {
  GPUCRYPT_UNROLL_ON_DEVICE
  for (int place = Begin; place < End; ++place) {
    state = mix_round<Encrypt>(tables, state, keys.round[place]);
  }
  return state;
}

// Every round after the second.
template <bool Encrypt, class Tables>
GPUCRYPT_INLINE Block finish_rounds(const Tables& tables, const RoundKeys& keys, Block state) {
  constexpr int kFirst = RoundKeys::kFirstOptional;
  if (keys.rounds >= 12) {
    state = mix_rounds<Encrypt, kFirst, kFirst + 2>(tables, keys, state);
    if (keys.rounds == 14) {
      state = mix_rounds<Encrypt, kFirst + 2, kFirst + 4>(tables, keys, state);
    }
  }
  state = mix_rounds<Encrypt, RoundKeys::kPastOptional, kMostRounds>(tables, keys, state);
  const Block last = {
      {last_column<Encrypt, 0>(tables, state), last_column<Encrypt, 1>(tables, state),
       last_column<Encrypt, 2>(tables, state), last_column<Encrypt, 3>(tables, state)}};
  return last ^ keys.round[kMostRounds];
}

template <bool Encrypt, class Tables>
GPUCRYPT_INLINE Block crypt(const Tables& tables, const RoundKeys& keys, const Block& block) {
  return finish_rounds<Encrypt>(tables, keys,
                                mix_rounds<Encrypt, 1, 3>(tables, keys, block ^ keys.round[0]));
}

// Encrypts counters that differ only in their last byte. That byte reaches one column in the first
// round, and the column four bytes of the second, so 27 of those rounds' 32 lookups are done once.
class CounterWindow {
 public:
  template <class Tables>
  GPUCRYPT_INLINE void move_to(const Tables& tables, const RoundKeys& keys, const Block& counter) {
    const Block first =
        mix_round<true, kAllBytes ^ kLastByte>(tables, counter ^ keys.round[0], keys.round[1]);
    const Block second = mix_round<true, kAllBytes ^ kFirstColumn>(tables, first, keys.round[2]);
    first_column_ = rotate_left(first.word[0], 16);
    GPUCRYPT_UNROLL
    for (int column = 0; column < 4; ++column) {
      second_round_.word[column] = rotate_left(second.word[column], 16);
    }
  }

  template <class Tables>
  GPUCRYPT_INLINE Block encrypt(const Tables& tables, const RoundKeys& keys,
                                uint32_t last_byte) const {
    const Block start = {{0, 0, 0, last_byte << 24 ^ keys.round[0].word[3]}};
    const Block first = mix_round<true, kLastByte>(tables, start, {{first_column_, 0, 0, 0}});
    return finish_rounds<true>(tables, keys,
                               mix_round<true, kFirstColumn>(tables, first, second_round_));
  }

 private:
  static constexpr unsigned kLastByte = 0x8000;
  static constexpr unsigned kFirstColumn = 0x000F;

  // The shared parts, kept in the form of round keys.
  uint32_t first_column_ = 0;
  Block second_round_{};
};

}  // namespace gpucrypt::aes
