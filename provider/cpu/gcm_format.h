// The limits and the blocks that NIST SP 800-38D defines for GCM.
#pragma once

#include "ciphers/counter.h"
#include "provider/cpu/block.h"

namespace gpucrypt::cpu {

constexpr uint64_t kGcmMaxDataBytes = (uint64_t{1} << 36) - 32;
constexpr size_t kGcmMaxIvBytes = 128;  // as in stock
constexpr size_t kGcmUsualIvBytes = 12;

struct GcmLengths {
  uint64_t aad = 0;
  uint64_t data = 0;

  // The last block that is hashed: both lengths in bits, big-endian.
  Block block() const {
    return {{swap_bytes(uint32_t(aad >> 29)), swap_bytes(uint32_t(aad << 3)),
             swap_bytes(uint32_t(data >> 29)), swap_bytes(uint32_t(data << 3))}};
  }
};

// J0, the counter whose encryption masks the tag. The data's counters follow it.
// `hash(block, bytes)` must take the bytes into the block, as GHASH does.
template <class Hash>
Block gcm_mask_counter(Bytes iv, Hash hash) {
  Block counter{};
  if (iv.size() == kGcmUsualIvBytes) [[likely]] {
    std::memcpy(&counter, iv.data(), kGcmUsualIvBytes);
    counter.word[3] = swap_bytes(1);
  } else {
    const Block lengths = GcmLengths{0, iv.size()}.block();
    hash(counter, iv);
    hash(counter, bytes_of(lengths));
  }
  return counter;
}

// Whether a tag of 1 to 16 bytes is the start of the full one. The time taken doesn't tell where
// they differ.
inline bool tag_matches(const Block& full, Bytes claimed) {
  Block completed = full;
  copy_short(claimed, bytes_of(completed).data());
  const Block difference = completed ^ full;
  return (difference.word[0] | difference.word[1] | difference.word[2] | difference.word[3]) == 0;
}

}  // namespace gpucrypt::cpu
