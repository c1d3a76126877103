// The ciphers of `openssl enc`, by name. Those in the catalog are ours, and the rest OpenSSL's.
#pragma once

#include <string>
#include <string_view>

#include "ciphers/catalog.h"

namespace gpucrypt::cli {

struct NamedCipher {
  std::string name;                  // In lower case, and the same for all its aliases.
  const CipherSpec* spec = nullptr;  // Null unless it is ours.

  explicit operator bool() const { return !name.empty(); }
};

// Takes any name or alias, in any case, with or without dashes before it. Throws UsageError.
NamedCipher find_cipher(std::string_view word);

// The flags of our ciphers, a line for each cipher.
std::string list_ciphers();

}  // namespace gpucrypt::cli
