#pragma once

#include <array>

#include "cli/tink/scheme.h"

namespace gpucrypt::cli::tink {

// AES-GCM on the segments of one file, in place. A `segment` is the data followed by its tag.
// Threads tell themselves apart by `worker`, as in a Stage.
class SegmentCipher {
 public:
  struct Place {
    std::uint64_t index;
    bool last;
  };

  SegmentCipher(const Scheme& scheme, const Key& key, ConstBytes header);

  [[nodiscard]] const Key& key() const { return *key_; }

  void seal(Bytes segment, Place place, std::size_t worker);

  // Returns whether the segment is authentic. If it isn't, it is left as it was.
  [[nodiscard]] bool open(Bytes segment, Place place, std::size_t worker);

 private:
  EVP_CIPHER_CTX* apply(Bytes data, Place place, bool encrypting, std::size_t worker);

  const Key* key_;
  const EVP_CIPHER* cipher_;
  Secret file_key_;
  std::array<unsigned char, kNoncePrefixSize> nonce_prefix_{};
  std::array<CipherContext, kMostWorkers> contexts_;
};

}  // namespace gpucrypt::cli::tink
