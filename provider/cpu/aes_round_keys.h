// AES's key schedule (FIPS 197) and its rounds, on the AES instructions.
#pragma once

#include "provider/cpu/aes_simd.h"

namespace gpucrypt::cpu {

class AesRoundKeys {
 public:
  // Every key size has these rounds between its first XOR and its last round.
  static constexpr int kCommonRounds = 9;

  GPUCRYPT_INLINE void expand(const uint8_t* key, size_t key_size) {
    rounds_ = key_size / 4 + 6;
    if (key_size == 16) {
      expand128(key);
    } else if (key_size == 24) {
      expand192(key);
    } else {
      expand256(key);
    }
  }

  // Turns the keys into those of the equivalent inverse cipher.
  GPUCRYPT_INLINE void invert() {
    const __m128i first = keys_[0];
    keys_[0] = keys_[rounds_];
    keys_[rounds_] = first;
    for (size_t low = 1, high = rounds_ - 1; low <= high; ++low, --high) {
      const __m128i mixed = _mm_aesimc_si128(keys_[low]);
      keys_[low] = _mm_aesimc_si128(keys_[high]);
      keys_[high] = mixed;
    }
  }

  GPUCRYPT_INLINE __m128i first() const { return keys_[0]; }
  GPUCRYPT_INLINE __m128i last() const { return keys_[rounds_]; }

  // Runs every round but the last, on vectors that have been XORed with first(). After each of the
  // common rounds it calls meanwhile(0), meanwhile(1) and so on, for work on the CPU's other units.
  template <class S, bool Forward, size_t Count, class Meanwhile>
  GPUCRYPT_INLINE void run_middle_rounds(typename S::Vector (&vectors)[Count],
                                         Meanwhile meanwhile) const {
    GPUCRYPT_UNROLL
    for (int round = 1; round <= kCommonRounds; ++round) {
      run_round<S, Forward>(vectors, round);
      meanwhile(round - 1);
    }
    if (rounds_ > 10) {
      run_round<S, Forward>(vectors, 10);
      run_round<S, Forward>(vectors, 11);
      if (rounds_ > 12) {
        run_round<S, Forward>(vectors, 12);
        run_round<S, Forward>(vectors, 13);
      }
    }
  }

  GPUCRYPT_INLINE __m128i encrypt_middle(__m128i block) const {
    __m128i blocks[] = {block};
    run_middle_rounds<Simd<1>, true>(blocks, [](int /*step*/) {});
    return blocks[0];
  }

  GPUCRYPT_INLINE __m128i encrypt(__m128i block) const {
    return _mm_aesenclast_si128(encrypt_middle(block ^ first()), last());
  }

 private:
  template <class S, bool Forward, size_t Count>
  GPUCRYPT_INLINE void run_round(typename S::Vector (&vectors)[Count], int round) const {
    const auto key = S::repeat(keys_[round]);
    GPUCRYPT_UNROLL
    for (auto& vector : vectors) {
      vector = Forward ? S::encrypt(vector, key) : S::decrypt(vector, key);
      settle(vector);
    }
  }

  // SubWord() of word `Word`, after RotWord() if `Rotate`, XORed with `constant`, in all four
  // words. With four equal columns ShiftRows does nothing, so a last round gives just that, and
  // sooner than AESKEYGENASSIST would.
  template <int Word, bool Rotate>
  static GPUCRYPT_INLINE __m128i substitute(__m128i words, int constant) {
    constexpr int kOrder = (Rotate ? 0x00030201 : 0x03020100) + 0x04040404 * Word;
    return _mm_aesenclast_si128(_mm_shuffle_epi8(words, _mm_set1_epi32(kOrder)),
                                _mm_set1_epi32(constant));
  }

  // Each word, XORed with all those before it.
  static GPUCRYPT_INLINE __m128i accumulate(__m128i words) {
    words ^= _mm_slli_si128(words, 4);
    return words ^ _mm_slli_si128(words, 8);
  }

  static constexpr int round_constant(int step) {
    return step < 8 ? 1 << step : 0x1B << (step - 8);
  }

  GPUCRYPT_INLINE void expand128(const uint8_t* key) {
    __m128i words = keys_[0] = Simd<1>::load(key);
    GPUCRYPT_UNROLL
    for (int step = 0; step < 10; ++step) {
      words = keys_[step + 1] =
          accumulate(words) ^ substitute<3, true>(words, round_constant(step));
    }
  }

  // A step makes six words, which straddle the round keys.
  GPUCRYPT_INLINE void expand192(const uint8_t* key) {
    __m128i four = keys_[0] = Simd<1>::load(key);
    __m128i two = _mm_loadu_si64(key + 16);
    GPUCRYPT_UNROLL
    for (int step = 0; step < 8; ++step) {
      four = accumulate(four) ^ substitute<1, true>(two, round_constant(step));
      const __m128i previous_two = two;
      two ^= _mm_slli_si128(two, 4) ^ _mm_shuffle_epi32(four, 0xFF);
      __m128i* three_keys = &keys_[1 + step / 2 * 3];
      if (step % 2 == 0) {
        three_keys[0] = _mm_unpacklo_epi64(previous_two, four);
        three_keys[1] = _mm_alignr_epi8(two, four, 8);
      } else {
        three_keys[2] = four;
      }
    }
  }

  GPUCRYPT_INLINE void expand256(const uint8_t* key) {
    __m128i even = keys_[0] = Simd<1>::load(key);
    __m128i odd = Simd<1>::load(key + 16);
    GPUCRYPT_UNROLL
    for (int step = 0; step < 7; ++step) {
      keys_[2 * step + 1] = odd;
      even = keys_[2 * step + 2] =
          accumulate(even) ^ substitute<3, true>(odd, round_constant(step));
      odd = accumulate(odd) ^ substitute<3, false>(even, 0);
    }
  }

  __m128i keys_[15];
  size_t rounds_;
};

}  // namespace gpucrypt::cpu
