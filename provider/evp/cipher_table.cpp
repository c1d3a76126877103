#include "provider/evp/cipher_table.h"

#include <algorithm>
#include <utility>

#include "provider/evp/block_context.h"
#include "provider/evp/context_functions.h"
#include "provider/evp/gcm_context.h"

namespace gpucrypt {
namespace {

// Aliases, OIDs and parameters are stock's, so they are right on every release of OpenSSL.
struct Row {
  const char* name;
  Algorithm algorithm;
  Mode mode;
  size_t key_size;
};

constexpr Row kRows[] = {
    {"AES-128-ECB", Algorithm::aes128, Mode::ecb, 16},
    {"AES-128-CBC", Algorithm::aes128, Mode::cbc, 16},
    {"AES-128-CTR", Algorithm::aes128, Mode::ctr, 16},
    {"AES-128-GCM", Algorithm::aes128, Mode::gcm, 16},
    {"AES-192-ECB", Algorithm::aes192, Mode::ecb, 24},
    {"AES-192-CBC", Algorithm::aes192, Mode::cbc, 24},
    {"AES-192-CTR", Algorithm::aes192, Mode::ctr, 24},
    {"AES-192-GCM", Algorithm::aes192, Mode::gcm, 24},
    {"AES-256-ECB", Algorithm::aes256, Mode::ecb, 32},
    {"AES-256-CBC", Algorithm::aes256, Mode::cbc, 32},
    {"AES-256-CTR", Algorithm::aes256, Mode::ctr, 32},
    {"AES-256-GCM", Algorithm::aes256, Mode::gcm, 32},
    {"DES-EDE3-ECB", Algorithm::des3, Mode::ecb, 24},
    {"DES-EDE3-CBC", Algorithm::des3, Mode::cbc, 24},
    {"DES-EDE-ECB", Algorithm::des3, Mode::ecb, 16},
    {"DES-EDE-CBC", Algorithm::des3, Mode::cbc, 16},
    {"DES-ECB", Algorithm::des, Mode::ecb, 8},
    {"DES-CBC", Algorithm::des, Mode::cbc, 8},
};

// OpenSSL tells these functions the provider but not the cipher, so each row needs its own.
template <size_t Index>
struct RowFunctions {
  using Context = std::conditional_t<kRows[Index].mode == Mode::gcm, GcmContext, BlockContext>;

  static const OfferedCipher& offered(void* provider) {
    return *static_cast<Provider*>(provider)->ciphers[Index];
  }

  static void* create(void* provider) {
    const OfferedCipher& cipher = offered(provider);
    return cipher.provider.loader.guard([&] { return new Context(cipher); });
  }

  static const OSSL_PARAM* gettable(void* provider) {
    const cpu::StockCipher& stock = offered(provider).cipher.stock;
    return stock.gettable_params(stock.provider_context);
  }

  static const OSSL_PARAM* context_gettable(void* /*context*/, void* provider) {
    return offered(provider).gettable_params.data();
  }

  static const OSSL_PARAM* context_settable(void* /*context*/, void* provider) {
    return offered(provider).settable_params.data();
  }

  static std::vector<OSSL_DISPATCH> table(const cpu::StockCipher& stock) {
    using Shared = ContextFunctions<Context>;
#define GPUCRYPT_ENTRY(ID, name, ...) \
  dispatch_entry<OSSL_FUNC_cipher_##name##_fn>(OSSL_FUNC_CIPHER_##ID, __VA_ARGS__)
    return {GPUCRYPT_ENTRY(NEWCTX, newctx, create),
            GPUCRYPT_ENTRY(DUPCTX, dupctx, Shared::duplicate),
            GPUCRYPT_ENTRY(FREECTX, freectx, Shared::free),
            GPUCRYPT_ENTRY(ENCRYPT_INIT, encrypt_init, Shared::template init<true>),
            GPUCRYPT_ENTRY(DECRYPT_INIT, decrypt_init, Shared::template init<false>),
            GPUCRYPT_ENTRY(UPDATE, update, Shared::update),
            GPUCRYPT_ENTRY(FINAL, final, Shared::final),
            GPUCRYPT_ENTRY(CIPHER, cipher, Shared::one_shot),
            GPUCRYPT_ENTRY(GET_PARAMS, get_params, stock.get_params),
            GPUCRYPT_ENTRY(GET_CTX_PARAMS, get_ctx_params, Shared::get_params),
            GPUCRYPT_ENTRY(SET_CTX_PARAMS, set_ctx_params, Shared::set_params),
            GPUCRYPT_ENTRY(GETTABLE_PARAMS, gettable_params, gettable),
            GPUCRYPT_ENTRY(GETTABLE_CTX_PARAMS, gettable_ctx_params, context_gettable),
            GPUCRYPT_ENTRY(SETTABLE_CTX_PARAMS, settable_ctx_params, context_settable),
            {}};
#undef GPUCRYPT_ENTRY
  }
};

constexpr auto kTableMakers = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array{&RowFunctions<Index>::table...};
}
(std::make_index_sequence<std::size(kRows)>{});

std::vector<OSSL_PARAM> join_params(const OSSL_PARAM* stock, std::span<const OSSL_PARAM> ours) {
  const OSSL_PARAM* end = stock;
  while (end != nullptr && end->key != nullptr) {
    ++end;
  }
  std::vector<OSSL_PARAM> params(stock, end);
  params.insert(params.end(), ours.begin(), ours.end());
  params.push_back({});
  return params;
}

std::optional<cpu::Cipher> find_cipher(const Row& row, const Options& options) {
  const bool retired = row.algorithm == Algorithm::des;
  if (retired && !options.legacy) {
    return std::nullopt;
  }
  const auto source = retired ? cpu::StockProvider::legacy : cpu::StockProvider::standard;
  const auto stock = cpu::find_stock_cipher(source, row.name);
  auto ecb = stock;
  if (row.mode == Mode::gcm) {
    const auto is_ecb = [&](const Row& other) {
      return other.algorithm == row.algorithm && other.mode == Mode::ecb;
    };
    ecb = cpu::find_stock_cipher(source, std::ranges::find_if(kRows, is_ecb)->name);
  }
  if (!stock || !ecb) {
    return std::nullopt;
  }
  return cpu::Cipher{row.algorithm, row.mode, row.key_size, *stock, *ecb, options.des_width};
}

[[noreturn]] void refuse_cipher_name(const std::string& name) {
  std::string message = "option 'ciphers' can't name '" + name.substr(0, 64) +
                        "'; valid values are all, or a list of";
  for (const Row& row : kRows) {
    message += std::string(" ") + row.name + ",";
  }
  throw std::invalid_argument(message + " the last two only with option 'legacy' on");
}

}  // namespace

void offer_ciphers(Provider& provider) {
  const std::vector<std::string>& wanted = provider.options.ciphers;
  std::vector<std::string> unmatched = wanted;
  provider.ciphers = std::vector<std::optional<OfferedCipher>>(std::size(kRows));
  for (size_t index = 0; index < std::size(kRows); ++index) {
    const auto cipher = find_cipher(kRows[index], provider.options);
    if (!cipher) {
      continue;
    }
    const cpu::StockCipher& stock = cipher->stock;
    const auto is_named = [&](const std::string& name) { return cpu::has_name(stock.names, name); };
    if (std::erase_if(unmatched, is_named) == 0 && !wanted.empty()) {
      continue;
    }
    provider.ciphers[index].emplace(OfferedCipher{
        provider, *cipher,
        join_params(stock.gettable_ctx_params(nullptr, stock.provider_context), kGettableParams),
        join_params(stock.settable_ctx_params(nullptr, stock.provider_context), kSettableParams),
        kTableMakers[index](stock)});
  }
  if (!unmatched.empty()) {
    refuse_cipher_name(unmatched.front());
  }
}

}  // namespace gpucrypt
