#pragma once

#include <filesystem>

#include "cli/common/kdf.h"
#include "cli/common/module.h"
#include "cli/tink/key_options.h"

namespace gpucrypt::cli::tink {

// The keys and the associated data of a run. It may be shared between threads.
class Scheme {
 public:
  // Fetches the keys.
  Scheme(const Module& module, const KeyOptions& options);

  [[nodiscard]] const Keyset& keyset() const { return keyset_; }
  [[nodiscard]] bool has_associated_data() const { return !associated_data_.empty(); }

  [[nodiscard]] const EVP_CIPHER* cipher_for(const Key& key) const;
  // The AES key of the file that has `salt`.
  [[nodiscard]] Secret derive(const Key& key, ConstBytes salt) const;

  // Throws if writing `output` would destroy the key file.
  void check_not_the_key(const std::filesystem::path& output) const;
  // Whether `status` is that of the key file.
  [[nodiscard]] bool is_the_key(const struct stat& status) const;

 private:
  Keyset keyset_;
  std::string associated_data_;
  std::optional<struct stat> key_file_;
  Cipher aes_128_;
  Cipher aes_256_;
  Kdf hkdf_;
};

}  // namespace gpucrypt::cli::tink
