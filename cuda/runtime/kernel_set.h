// Our kernels, loaded on one GPU, and the launching of them.
#pragma once

#include <array>

#include "cuda/kernels/list.h"
#include "cuda/runtime/driver.h"

namespace gpucrypt::gpu {

// The device's context must be current for every call.
class KernelSet {
 public:
  // `block_size` is the most threads in a block, or 0 for all that fit.
  KernelSet(CUdevice device, unsigned block_size);

  // Enqueues the kernels of the launch's operation. `aligned` says that every piece's input and
  // output lie at a multiple of 8.
  void launch(const kernels::Launch& launch, bool aligned, CUstream stream) const;

 private:
  struct Function {
    CUfunction handle;
    unsigned most_warps;  // in a block
    unsigned resident_blocks;
  };

  Function prepare(CUmodule module, const kernels::KernelInfo& kernel, unsigned block_size) const;
  void enqueue(kernels::Kernel kernel, kernels::Launch launch, CUstream stream) const;
  int attribute(CUdevice_attribute which) const;

  CUdevice device_;
  std::array<Function, std::size(kernels::kKernels)> functions_{};
};

}  // namespace gpucrypt::gpu
