// One load of the provider.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "provider/cpu/key.h"
#include "provider/include/gpucrypt.h"
#include "provider/module/loader.h"
#include "provider/module/options.h"

namespace gpucrypt {

struct Provider;

// A row of the cipher table, as this load offers it.
struct OfferedCipher {
  const Provider& provider;
  cpu::Cipher cipher;
  // Stock's, and ours.
  std::vector<OSSL_PARAM> gettable_params;
  std::vector<OSSL_PARAM> settable_params;
  std::vector<OSSL_DISPATCH> functions;
};

// The public table first, so that its functions can find the rest.
struct Allocator {
  gpucrypt_allocator functions;
  const Provider* provider;
};

struct Provider {
  explicit Provider(const Loader& our_loader);
  ~Provider();
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;

  const OSSL_ALGORITHM* query(int operation);

  const Loader loader;
  const Options options;
  const Allocator allocator;
  std::vector<std::optional<OfferedCipher>> ciphers;  // by row

 private:
  void load_default_if_alone();

  std::vector<OSSL_ALGORITHM> algorithms_;
  std::atomic<bool> queried_{false};
  OSSL_PROVIDER* default_provider_ = nullptr;
};

}  // namespace gpucrypt
