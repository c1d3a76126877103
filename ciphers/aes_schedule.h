// AES's key schedule, in the form that aes_tables.h uses. No branch or address depends on the key.
#pragma once

#include <cstring>
#include <utility>

#include "ciphers/aes_field.h"

namespace gpucrypt::aes {

// Writes rounds + 1 round keys in order of use. Decryption gets the equivalent inverse cipher's.
// All but the first and last have their halves swapped: see round_column().
GPUCRYPT_INLINE void expand_key(const uint8_t* key, int rounds, bool encrypt, uint32_t* words) {
  const int key_words = rounds - 6;
  const int last = 4 * rounds;
  memcpy(words, key, sizeof(uint32_t) * key_words);
  uint32_t round_constant = 1;
  GPUCRYPT_NO_UNROLL
  for (int i = key_words; i < last + 4; ++i) {
    uint32_t word = words[i - 1];
    if (i % key_words == 0 || (key_words == 8 && i % key_words == 4)) {
      word = substitute_bytes(word);
    }
    if (i % key_words == 0) {
      word = rotate_left(word, 24) ^ round_constant;
      round_constant = double_bytes(round_constant);
    }
    words[i] = words[i - key_words] ^ word;
  }
  if (!encrypt) {
    for (int i = 0; i < last / 2; ++i) {
      std::swap(words[i], words[last - i / 4 * 4 + i % 4]);
    }
  }
  for (int i = 4; i < last; ++i) {
    words[i] = rotate_left(encrypt ? words[i] : unmix_column(words[i]), 16);
  }
}

}  // namespace gpucrypt::aes
