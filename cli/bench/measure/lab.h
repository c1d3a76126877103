// What the suites share: the contenders, the threads and the buffers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cli/bench/measure/buffers.h"
#include "cli/bench/measure/evp_implementation.h"
#include "cli/bench/measure/reference.h"
#include "cli/common/module.h"

namespace gpucrypt::cli::bench {

enum class Role : std::uint8_t {
  kStock,
  kStockOnAllCores,  // the cores divide each update between them
  kPeer,
  kOurs,
  kOursOnGpu,  // a failure unless the GPU did the work
};

struct Contender {
  std::string name;
  Role role;
  const Implementation* implementation;

  [[nodiscard]] bool is_stock() const {
    return role == Role::kStock || role == Role::kStockOnAllCores;
  }
  [[nodiscard]] bool is_ours() const { return role == Role::kOurs || role == Role::kOursOnGpu; }
};

// One load of the provider.
struct Load {
  explicit Load(const Module::Options& options, const std::filesystem::path& path = find_module())
      : module(options, path), ciphers(module.context(), EvpImplementation::Kind::kOurs) {}

  Module module;
  EvpImplementation ciphers;
};

class Lab {
 public:
  // `files` replace generated data, and are read up to `input_limit` bytes. `control` is the path
  // of a second module, or "".
  Lab(std::span<const std::string> files, std::size_t input_limit, const std::string& control);

  // "stock", "stock-all-cores", "libgcrypt", "cpu", "gpu", "auto", "batched" or "unbatched".
  // There is no libgcrypt where it isn't installed.
  [[nodiscard]] std::optional<Contender> contender(const std::string& name);

  // Starts CUDA, the first time. Gives the reason why there is no GPU, or "" if there is one.
  const std::string& start_gpu();
  [[nodiscard]] bool cuda_started() const;
  [[nodiscard]] bool has_legacy() const { return legacy_ != nullptr; }

  // The counters are the process's, so any load can show them.
  [[nodiscard]] const Module& module() const { return auto_.module; }
  [[nodiscard]] const Load& gpu_load() const { return gpu_; }
  [[nodiscard]] const Load* control() const { return control_.get(); }
  [[nodiscard]] const Implementation& stock() const { return stock_; }

  Crew& crew() { return crew_; }
  Reference& reference() { return reference_; }
  HostBuffer& host_output() { return host_output_; }
  GpuBuffer& gpu_input(bool device) { return device ? device_input_ : pinned_input_; }
  GpuBuffer& gpu_output(bool device) { return device ? device_output_ : pinned_output_; }

 private:
  [[nodiscard]] Module::Options options(const char* backend, const char* batching = nullptr) const;

  LibraryContext stock_context_{OSSL_LIB_CTX_new()};
  Provider default_{OSSL_PROVIDER_load(stock_context_.get(), "default")};
  Provider legacy_{OSSL_PROVIDER_load(stock_context_.get(), "legacy")};
  EvpImplementation stock_{stock_context_.get(), EvpImplementation::Kind::kStock};
  // Loading changes the environment, so all loads come before the first thread.
  Load auto_{options("auto")};
  Load cpu_{options("cpu")};
  Load gpu_{options("gpu")};
  Load batched_{options("gpu", "on")};
  Load unbatched_{options("gpu", "off")};
  std::unique_ptr<Load> control_;
  std::unique_ptr<Implementation> gcrypt_;
  std::optional<std::string> no_gpu_reason_;

  Crew crew_;
  Source source_;
  Reference reference_{crew_, source_, stock_};
  HostBuffer host_output_{crew_};
  GpuBuffer pinned_input_{module().allocator(), GpuBuffer::Kind::kPinned};
  GpuBuffer pinned_output_{module().allocator(), GpuBuffer::Kind::kPinned};
  GpuBuffer device_input_{module().allocator(), GpuBuffer::Kind::kDevice};
  GpuBuffer device_output_{module().allocator(), GpuBuffer::Kind::kDevice};
};

}  // namespace gpucrypt::cli::bench
