// Owner types for libcrypto's objects.
#pragma once

#include <openssl/conf.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/provider.h>

#include <memory>

namespace gpucrypt::cli {

template <auto Free>
struct Freer {
  template <typename T>
  void operator()(T* object) const {
    Free(object);
  }
};

template <typename T, auto Free>
using Owner = std::unique_ptr<T, Freer<Free>>;

using LibraryContext = Owner<OSSL_LIB_CTX, OSSL_LIB_CTX_free>;
using Provider = Owner<OSSL_PROVIDER, OSSL_PROVIDER_unload>;
using Cipher = Owner<EVP_CIPHER, EVP_CIPHER_free>;
using CipherContext = Owner<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;
using Digest = Owner<EVP_MD, EVP_MD_free>;
using DigestContext = Owner<EVP_MD_CTX, EVP_MD_CTX_free>;

}  // namespace gpucrypt::cli
