#pragma once

#include <openssl/types.h>

#include <cstdint>

#include "cli/bench/measure/implementation.h"

namespace gpucrypt::cli::bench {

// Stock's ciphers or ours, through the same EVP calls.
class EvpImplementation final : public Implementation {
 public:
  enum class Kind : std::uint8_t { kStock, kOurs };

  EvpImplementation(OSSL_LIB_CTX* context, Kind kind) : context_(context), kind_(kind) {}

  [[nodiscard]] std::unique_ptr<Caller> start(Job& job) const override;

 private:
  OSSL_LIB_CTX* context_;
  Kind kind_;
};

}  // namespace gpucrypt::cli::bench
