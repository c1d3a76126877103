// The entry point, and the provider's life from load to teardown.
#include "provider/module/provider.h"

#include <openssl/evp.h>
#include <openssl/provider.h>

#include "provider/engine/engine.h"
#include "provider/evp/cipher_table.h"
#include "provider/module/allocator.h"
#include "provider/module/provider_params.h"
#include "provider/module/stats.h"

namespace gpucrypt {

Provider::Provider(const Loader& our_loader)
    : loader(our_loader),
      options(read_options([&](const char* key) { return loader.config(key); })),
      allocator{kAllocatorFunctions, this} {
  offer_ciphers(*this);
  for (const auto& offered : ciphers) {
    if (offered) {
      algorithms_.push_back(
          {offered->cipher.stock.names, GPUCRYPT_PROPERTY, offered->functions.data(), nullptr});
    }
  }
  algorithms_.push_back({});
  Engine::configure(options.process);
  write_stats_at_exit(options);
}

Provider::~Provider() {
  if (default_provider_ != nullptr) {
    OSSL_PROVIDER_unload(default_provider_);
  }
}

const OSSL_ALGORITHM* Provider::query(int operation) {
  if (!queried_.exchange(true)) {
    load_default_if_alone();
  }
  return operation == OSSL_OP_CIPHER ? algorithms_.data() : nullptr;
}

// Naming any provider stops OpenSSL from loading its default one, so `-provider gpucrypt` alone
// would leave no digests and no random numbers. Loaded any earlier, it would rank ahead of us.
void Provider::load_default_if_alone() {
  if (!loader.shares_libcrypto()) {
    return;
  }
  OSSL_LIB_CTX* library = loader.library();
  int providers = 0;
  const auto count_provider = [](OSSL_PROVIDER* /*provider*/, void* count) {
    ++*static_cast<int*>(count);
    return 1;
  };
  if (OSSL_PROVIDER_do_all(library, count_provider, &providers) != 0 && providers == 1 &&
      EVP_default_properties_is_fips_enabled(library) == 0) {
    default_provider_ = OSSL_PROVIDER_load(library, "default");
  }
}

namespace {

void teardown(void* provider) { delete static_cast<Provider*>(provider); }

const OSSL_ALGORITHM* query_operation(void* provider, int operation, int* no_cache) {
  *no_cache = 0;
  return static_cast<Provider*>(provider)->query(operation);
}

const OSSL_PARAM* gettable_params(void* /*provider*/) { return gettable_provider_params(); }

int get_params(void* context, OSSL_PARAM* params) {
  const Provider& provider = *static_cast<Provider*>(context);
  return provider.loader.guard([&] { return get_provider_params(provider, params); }) ? 1 : 0;
}

const OSSL_DISPATCH kProviderFunctions[] = {
    dispatch_entry<OSSL_FUNC_provider_teardown_fn>(OSSL_FUNC_PROVIDER_TEARDOWN, teardown),
    dispatch_entry<OSSL_FUNC_provider_query_operation_fn>(OSSL_FUNC_PROVIDER_QUERY_OPERATION,
                                                          query_operation),
    dispatch_entry<OSSL_FUNC_provider_gettable_params_fn>(OSSL_FUNC_PROVIDER_GETTABLE_PARAMS,
                                                          gettable_params),
    dispatch_entry<OSSL_FUNC_provider_get_params_fn>(OSSL_FUNC_PROVIDER_GET_PARAMS, get_params),
    {},
};

}  // namespace
}  // namespace gpucrypt

extern "C" __attribute__((visibility("default"))) int OSSL_provider_init(
    const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* in, const OSSL_DISPATCH** out,
    void** provctx) {
  const gpucrypt::Loader loader(handle, in);
  *provctx = loader.guard([&] { return new gpucrypt::Provider(loader); });
  *out = gpucrypt::kProviderFunctions;
  return *provctx != nullptr ? 1 : 0;
}
