// The big-endian counters of CTR and GCM.
#pragma once

#include "ciphers/operation.h"
#include "ciphers/portability.h"

namespace gpucrypt {

// CTR carries through all 128 bits. GCM wraps within the last 32.
GPUCRYPT_INLINE Block advance_counter(Block counter, uint64_t blocks, Mode mode) {
  uint64_t carry = blocks;
  GPUCRYPT_UNROLL
  for (int i = 3; i >= 0; --i) {
    carry += swap_bytes(counter.word[i]);
    counter.word[i] = swap_bytes(uint32_t(carry));
    carry = mode == Mode::gcm ? 0 : carry >> 32;
  }
  return counter;
}

}  // namespace gpucrypt
