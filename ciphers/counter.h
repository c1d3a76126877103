// The big-endian counters of CTR and GCM.
#pragma once

#include "ciphers/operation.h"
#include "ciphers/portability.h"

namespace gpucrypt {

GPUCRYPT_INLINE Block advance_counter(Block counter, uint64_t blocks, Chaining chaining) {
  uint64_t carry = blocks;
  GPUCRYPT_UNROLL
  for (int i = 3; i >= 0; --i) {
    carry += swap_bytes(counter.word[i]);
    counter.word[i] = swap_bytes(uint32_t(carry));
    carry = chaining == Chaining::counter32 ? 0 : carry >> 32;
  }
  return counter;
}

GPUCRYPT_INLINE Block advance_counter(const Block& counter, uint64_t blocks, Mode mode) {
  return advance_counter(counter, blocks, kModeRules[rules_index(mode, true)].chaining);
}

}  // namespace gpucrypt
