// One GPU's primary context, with our kernels loaded.
#pragma once

#include <array>
#include <string>

#include "cuda/kernels/list.h"
#include "cuda/runtime/driver.h"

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
  void launch(kernels::Kernel kernel, kernels::Launch launch, CUstream stream) const;
  void copy(void* to, const void* from, size_t size) const;
  void zero(void* address, size_t size) const;

 private:
  struct Function {
    CUfunction handle;
    unsigned most_warps;  // in a block
    unsigned resident_blocks;
  };

  int attribute(CUdevice_attribute which) const;
  Function prepare(CUmodule module, const kernels::KernelInfo& kernel, unsigned block_size) const;

  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  unsigned long long id_ = 0;
  CUstream stream_ = nullptr;
  std::string description_;
  std::array<Function, std::size(kernels::kKernels)> functions_{};
};

}  // namespace gpucrypt::gpu
