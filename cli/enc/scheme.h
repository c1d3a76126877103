#pragma once

#include <optional>
#include <string>

#include "cli/common/module.h"
#include "cli/enc/cipher_options.h"
#include "cli/stream/input.h"

namespace gpucrypt::cli {

enum class Direction { kDecrypt, kEncrypt };

// One file's keys.
struct Keys {
  Secret salt;  // Empty where none is used.
  Secret key;
  Secret iv;
};

// How a password becomes a key.
struct Derivation {
  Secret password;
  std::string digest;
  std::optional<int> pbkdf2_iterations;  // Absent for OpenSSL's older method.
};

// A cipher, and all that it takes to find the keys of a file in openssl enc's format:
//
//   "Salted__"  salt  ciphertext     with a password and a random salt
//   ciphertext                       with -K alone, -S or -nosalt
//
// It may be shared between threads.
class Scheme {
 public:
  // Checks the options, warns of doubtful ones and obtains the password. `role` is what the prompt
  // calls the password.
  Scheme(const Module& module, const CipherOptions& options, Direction direction,
         const std::string& role);

  [[nodiscard]] const CipherOptions& options() const { return options_; }
  [[nodiscard]] const EVP_CIPHER* cipher() const { return cipher_.get(); }
  [[nodiscard]] std::size_t block_size() const;
  [[nodiscard]] const std::optional<Derivation>& derivation() const { return derivation_; }

  // Keys for a new file, with a fresh salt unless the options fix one.
  [[nodiscard]] Keys new_keys() const;
  [[nodiscard]] std::string header_for(const Keys& keys) const;

  // Moves past an encrypted file's header, and returns its salt.
  [[nodiscard]] Secret read_header(Input& input) const;
  [[nodiscard]] Keys keys_for(const Secret& salt) const { return keys_for(salt, derivation_); }
  [[nodiscard]] Keys keys_for(const Secret& salt,
                              const std::optional<Derivation>& derivation) const;

  // ECB ignores `iv`.
  [[nodiscard]] CipherContext make_context(const Secret& key, ConstBytes iv,
                                           Direction direction) const;

 private:
  void parse_fixed_values();
  void check_digest(const std::string& name);
  [[nodiscard]] bool stores_salt() const { return derivation_ && options_.salted && !fixed_salt_; }

  const Module& module_;
  CipherOptions options_;
  Cipher cipher_;
  Provider legacy_digests_;
  std::size_t salt_length_;
  std::optional<Derivation> derivation_;
  std::optional<Secret> fixed_key_;
  std::optional<Secret> fixed_iv_;
  std::optional<Secret> fixed_salt_;
};

}  // namespace gpucrypt::cli
