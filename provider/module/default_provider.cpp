#include "provider/module/default_provider.h"

#include <openssl/decoder.h>
#include <openssl/encoder.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/provider.h>
#include <openssl/store.h>

namespace gpucrypt {
namespace {

// A fetch stores all the algorithms of its operation, whether it finds its own or not.
template <auto Fetch, auto Free>
void fetch_nothing(OSSL_LIB_CTX* library) {
  Free(Fetch(library, "gpucrypt-no-such-algorithm", nullptr));
}

struct Fetcher {
  int operation;
  void (*fetch)(OSSL_LIB_CTX* library);
};

#define GPUCRYPT_FETCHER(OPERATION, TYPE) \
  { OSSL_OP_##OPERATION, fetch_nothing<TYPE##_fetch, TYPE##_free> }
constexpr Fetcher kFetchers[] = {
    GPUCRYPT_FETCHER(DIGEST, EVP_MD),
    GPUCRYPT_FETCHER(CIPHER, EVP_CIPHER),
    GPUCRYPT_FETCHER(MAC, EVP_MAC),
    GPUCRYPT_FETCHER(KDF, EVP_KDF),
    GPUCRYPT_FETCHER(RAND, EVP_RAND),
    GPUCRYPT_FETCHER(KEYMGMT, EVP_KEYMGMT),
    GPUCRYPT_FETCHER(KEYEXCH, EVP_KEYEXCH),
    GPUCRYPT_FETCHER(SIGNATURE, EVP_SIGNATURE),
    GPUCRYPT_FETCHER(ASYM_CIPHER, EVP_ASYM_CIPHER),
    GPUCRYPT_FETCHER(KEM, EVP_KEM),
#ifdef OSSL_OP_SKEYMGMT
    GPUCRYPT_FETCHER(SKEYMGMT, EVP_SKEYMGMT),
#endif
    GPUCRYPT_FETCHER(ENCODER, OSSL_ENCODER),
    GPUCRYPT_FETCHER(DECODER, OSSL_DECODER),
    GPUCRYPT_FETCHER(STORE, OSSL_STORE_LOADER),
};
#undef GPUCRYPT_FETCHER

// With fips=yes, the default provider's algorithms are just what the user has ruled out.
bool needs_default(OSSL_LIB_CTX* library) {
  int providers = 0;
  const auto count_provider = [](OSSL_PROVIDER* /*provider*/, void* count) {
    ++*static_cast<int*>(count);
    return 1;
  };
  return OSSL_PROVIDER_do_all(library, count_provider, &providers) != 0 && providers == 1 &&
         EVP_default_properties_is_fips_enabled(library) == 0;
}

}  // namespace

DefaultProvider::~DefaultProvider() {
  if (provider_ != nullptr) {
    OSSL_PROVIDER_unload(provider_);
  }
}

void DefaultProvider::load_if_alone(int operation) noexcept {
  if (is_needless_) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!has_looked_) {
    has_looked_ = true;
    if (needs_default(loader_.library())) {
      provider_ = OSSL_PROVIDER_load(loader_.library(), "default");
    }
    is_needless_ = provider_ == nullptr;
  }
  if (provider_ != nullptr) {
    fill_store(operation);
  }
}

void DefaultProvider::fill_store(int operation) {
  for (const Fetcher& fetcher : kFetchers) {
    if (fetcher.operation == operation && !filled_[size_t(operation)]) {
      filled_[size_t(operation)] = true;
      ERR_set_mark();
      fetcher.fetch(loader_.library());
      ERR_pop_to_mark();
    }
  }
}

}  // namespace gpucrypt
