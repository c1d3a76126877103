// Key files: a Tink keyset in JSON, or 32 raw bytes.
#pragma once

#include <string>
#include <vector>

#include "cli/tink/key.h"

namespace gpucrypt::cli::tink {

inline constexpr std::size_t kRawKeySize = 32;

// The contents of a key file, or the output of a key command.
struct KeyFile {
  Secret bytes;
  std::string label;  // How messages call it.

  // Reads the rest of `file`, and refuses one that is too long to be a key.
  static KeyFile read(const File& file);

  [[nodiscard]] bool is_raw() const { return bytes.size() == kRawKeySize; }
};

class Keyset {
 public:
  // Throws an Error that names the cause, and quotes nothing secret.
  explicit Keyset(const KeyFile& file);

  // The key that encrypts.
  [[nodiscard]] const Key& primary() const { return keys_.front(); }
  // The keys that decrypt, the primary first.
  [[nodiscard]] const std::vector<Key>& enabled() const { return keys_; }

 private:
  std::vector<Key> keys_;
};

// A keyset in JSON with a fresh primary key, and all that `earlier` holds unless that is null. With
// no `layout`, the new key has that of the earlier primary key, or else of the first template.
std::string with_new_primary_key(const KeyFile* earlier, std::optional<Layout> layout);

}  // namespace gpucrypt::cli::tink
