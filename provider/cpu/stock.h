// OpenSSL's own ciphers, from a private library context. They are called through their dispatch
// tables, which costs a nanosecond or two where EVP would cost ten.
#pragma once

#include <openssl/core_dispatch.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace gpucrypt::cpu {

using Bytes = std::span<const uint8_t>;

struct StockCipher {
  const char* names;  // every alias and OID, separated by colons
  void* provider_context;
  OSSL_FUNC_cipher_newctx_fn* newctx;
  OSSL_FUNC_cipher_dupctx_fn* dupctx;  // early 3.0 releases have none for GCM
  OSSL_FUNC_cipher_freectx_fn* freectx;
  OSSL_FUNC_cipher_encrypt_init_fn* encrypt_init;
  OSSL_FUNC_cipher_decrypt_init_fn* decrypt_init;
  OSSL_FUNC_cipher_update_fn* update;
  OSSL_FUNC_cipher_final_fn* final;
  OSSL_FUNC_cipher_cipher_fn* cipher;
  OSSL_FUNC_cipher_get_params_fn* get_params;
  OSSL_FUNC_cipher_get_ctx_params_fn* get_ctx_params;
  OSSL_FUNC_cipher_set_ctx_params_fn* set_ctx_params;
  OSSL_FUNC_cipher_gettable_params_fn* gettable_params;
  OSSL_FUNC_cipher_gettable_ctx_params_fn* gettable_ctx_params;
  OSSL_FUNC_cipher_settable_ctx_params_fn* settable_ctx_params;
};

enum class StockProvider : uint8_t { standard, legacy };

// Empty if this OpenSSL was built without the cipher. Throws if the provider can't be loaded.
std::optional<StockCipher> find_stock_cipher(StockProvider which, std::string_view name);

// Whether `name` is among colon-separated `names`, in any case.
bool has_name(std::string_view names, std::string_view name);

class StockContext {
 public:
  explicit StockContext(const StockCipher& cipher);
  StockContext(const StockContext& other);
  StockContext& operator=(const StockContext&) = delete;
  ~StockContext() { cipher_.freectx(handle_); }

  const StockCipher& cipher() const { return cipher_; }
  void* handle() const { return handle_; }

  // A null key or IV keeps the old one. False leaves stock's reason on the error queue.
  bool try_init(bool encrypt, Bytes key, Bytes iv) const {
    const auto init = encrypt ? cipher_.encrypt_init : cipher_.decrypt_init;
    return init(handle_, key.data(), key.size(), iv.data(), iv.size(), nullptr) != 0;
  }

  // The rest is for calls that have no reason to fail, and throws if they do.
  void init(bool encrypt, Bytes key, Bytes iv) const { require(try_init(encrypt, key, iv)); }

  // No buffering and no padding. In GCM, a null `out` feeds AAD.
  void crypt(uint8_t* out, const uint8_t* in, size_t size) const {
    size_t written = 0;
    require(cipher_.cipher(handle_, out, &written, size, in, size) != 0);
  }

  bool try_final() const;
  void get_bytes(const char* name, std::span<uint8_t> value) const;
  void set_bytes(const char* name, Bytes value) const;
  size_t get_number(const char* name) const;

  static void require(bool succeeded) {
    if (!succeeded) [[unlikely]] {
      throw_failure();
    }
  }

 private:
  [[noreturn]] static void throw_failure();

  const StockCipher& cipher_;
  void* handle_;
};

}  // namespace gpucrypt::cpu
