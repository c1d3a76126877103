#include "cli/tink/scheme.h"

#include <array>

namespace gpucrypt::cli::tink {

Scheme::Scheme(const Module& module, const KeyOptions& options)
    : keyset_(options.fetch()),
      associated_data_(options.associated_data),
      aes_128_(module.fetch("AES-128-GCM")),
      aes_256_(module.fetch("AES-256-GCM")),
      hkdf_(EVP_KDF_fetch(module.context(), "HKDF", nullptr)) {
  if (!hkdf_) {
    throw_openssl_error("can't fetch HKDF");
  }
  if (struct stat status = {}; options.file && stat(options.file->c_str(), &status) == 0) {
    key_file_ = status;
  }
}

const EVP_CIPHER* Scheme::cipher_for(const Key& key) const {
  return (key.layout.aes_key_size == 16 ? aes_128_ : aes_256_).get();
}

Secret Scheme::derive(const Key& key, ConstBytes salt) const {
  const std::array parameters = {
      digest_parameter(key.digest), bytes_parameter(OSSL_KDF_PARAM_KEY, key.material),
      bytes_parameter(OSSL_KDF_PARAM_SALT, salt),
      has_associated_data() ? bytes_parameter(OSSL_KDF_PARAM_INFO, as_bytes(associated_data_))
                            : OSSL_PARAM_construct_end(),
      OSSL_PARAM_construct_end()};
  Secret derived(key.layout.aes_key_size);
  if (!run_kdf(hkdf_, parameters.data(), derived)) {
    throw_openssl_error("can't derive the file's key");
  }
  return derived;
}

bool Scheme::is_the_key(const struct stat& status) const {
  return key_file_ && same_file(status, *key_file_);
}

void Scheme::check_not_the_key(const std::filesystem::path& output) const {
  struct stat status = {};
  if (stat(output.c_str(), &status) == 0 && S_ISREG(status.st_mode) && is_the_key(status)) {
    throw Error(quote(output.native()) + " is the key file, which would be lost");
  }
}

}  // namespace gpucrypt::cli::tink
