#include "cli/bench/measure/lab.h"

#include <openssl/err.h>

#include <algorithm>
#include <array>

#include "cli/bench/measure/gcrypt.h"

namespace gpucrypt::cli::bench {

Lab::Lab(std::span<const std::string> files, std::size_t input_limit, const std::string& control)
    : control_(control.empty()
                   ? nullptr
                   : std::make_unique<Load>(options("gpu"), std::filesystem::absolute(control))),
      source_(crew_, files, input_limit) {
  ERR_clear_error();  // OpenSSL's legacy module may be absent.
}

Module::Options Lab::options(const char* backend, const char* batching) const {
  Module::Options result{
      {"backend", backend}, {"ciphers", "all"}, {"legacy", has_legacy() ? "on" : "off"}};
  if (batching != nullptr) {
    result["batching"] = batching;
  }
  return result;
}

std::optional<Contender> Lab::contender(const std::string& name) {
  if (name == "libgcrypt" && !gcrypt_) {
    gcrypt_ = load_gcrypt();
  }
  const std::array<Contender, 8> all{{
      {"stock", Role::kStock, &stock_},
      {"stock-all-cores", Role::kStockOnAllCores, &stock_},
      {"libgcrypt", Role::kPeer, gcrypt_.get()},
      {"cpu", Role::kOurs, &cpu_.ciphers},
      {"auto", Role::kOurs, &auto_.ciphers},
      {"gpu", Role::kOursOnGpu, &gpu_.ciphers},
      {"batched", Role::kOursOnGpu, &batched_.ciphers},
      {"unbatched", Role::kOursOnGpu, &unbatched_.ciphers},
  }};
  const auto* found = std::ranges::find(all, name, &Contender::name);
  if (found == all.end() || found->implementation == nullptr) {
    return std::nullopt;
  }
  return *found;
}

const std::string& Lab::start_gpu() {
  if (!no_gpu_reason_) {
    const bool found = !module().text(GPUCRYPT_PARAM_DEVICES).empty();
    no_gpu_reason_ = found ? "" : "no GPU: " + module().text(GPUCRYPT_PARAM_GPU_REASON);
  }
  return *no_gpu_reason_;
}

bool Lab::cuda_started() const { return module().text(GPUCRYPT_PARAM_GPU_STATE) == "ready"; }

}  // namespace gpucrypt::cli::bench
