// The self-test's messages, worked out on the host from the rules of their modes. Nothing here is
// secret: keys are the bytes 0, 1, 2 and so on.
#pragma once

#include <span>
#include <vector>

#include "ciphers/catalog.h"
#include "ciphers/expanded_key.h"

namespace gpucrypt::gpu::self_test {

using Bytes = std::vector<uint8_t>;

// Bytes that never repeat at a distance of whole blocks.
Bytes pattern(size_t size);
Bytes key_bytes(const CipherSpec& cipher);
// Zero wherever the operation doesn't read.
ExpandedKey expanded_key(const CipherSpec& cipher, bool encrypt);

struct Sample {
  Bytes plaintext;
  Bytes ciphertext;
};

// Throws unless the host's cipher gives its standard's known answer.
Sample make_sample(const CipherSpec& cipher, const Block& iv, size_t size);

// The hash of bytes that follow those whose hash is `start`.
gf128::Element ghash(const ExpandedKey& key, std::span<const uint8_t> bytes,
                     gf128::Element start = {});

struct SealedSample : Sample {
  Block tag;
};

SealedSample seal_sample(const CipherSpec& cipher, const Bytes& iv, const Bytes& aad, size_t size);

}  // namespace gpucrypt::gpu::self_test
