// One load of the provider.
#pragma once

#include <optional>
#include <vector>

#include "provider/cpu/key.h"
#include "provider/include/gpucrypt.h"
#include "provider/module/default_provider.h"
#include "provider/module/loader.h"
#include "provider/module/options.h"

namespace gpucrypt {

struct Provider;

// A row of the cipher table, as this load offers it.
struct OfferedCipher {
  const Provider& provider;
  cpu::Cipher cipher;
  const cpu::StockCipher& stock;
  std::array<size_t, 2> shortest_routed;  // for decryption, and for encryption
  // Stock's, and ours.
  std::vector<OSSL_PARAM> gettable_params;
  std::vector<OSSL_PARAM> settable_params;
  std::vector<OSSL_DISPATCH> functions;
};

// In these two the public table comes first, so that its functions can find the rest.
struct Allocator {
  gpucrypt_allocator functions;
  const Provider* provider;
};

struct BatchCalls {
  gpucrypt_batch_calls functions;
  const Provider* provider;
};

struct Provider {
  explicit Provider(const Loader& our_loader);
  ~Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;

  const OSSL_ALGORITHM* query(int operation);

  const Loader loader;
  const Options options;
  const Allocator allocator;
  const BatchCalls batch_calls;
  std::vector<std::optional<OfferedCipher>> ciphers;  // by row

 private:
  std::vector<OSSL_ALGORITHM> algorithms_;
  DefaultProvider default_provider_{loader};
};

}  // namespace gpucrypt
