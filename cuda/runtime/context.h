// One GPU's primary context, with our kernels loaded.
#pragma once

#include <optional>
#include <string>

#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel_set.h"

namespace gpucrypt::gpu {

class Context {
 public:
  // Makes the context current, and puts back whatever the host program had.
  class Scope {
   public:
    explicit Scope(const Context& context);
    ~Scope() { leave(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    void leave() noexcept;

    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  Context(int index, unsigned block_size);

  const std::string& description() const { return description_; }

  // These need a Scope.
  const KernelSet& kernels() const { return *kernels_; }
  void copy(void* to, const void* from, size_t size) const;
  void zero(void* address, size_t size) const;

 private:
  int attribute(CUdevice_attribute which) const;

  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  unsigned long long id_ = 0;
  CUstream stream_ = nullptr;
  std::string description_;
  std::optional<KernelSet> kernels_;
};

}  // namespace gpucrypt::gpu
