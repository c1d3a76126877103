#include "cuda/runtime/kernel_set.h"

#include <algorithm>

extern "C" const unsigned char gpucrypt_fatbin[];

namespace gpucrypt::gpu {

KernelSet::KernelSet(CUdevice device, unsigned block_size) : device_(device) {
  CUmodule module = nullptr;
  GPUCRYPT_CUDA(cuModuleLoadData, &module, gpucrypt_fatbin);
  for (size_t i = 0; i < functions_.size(); ++i) {
    functions_[i] = prepare(module, kernels::kKernels[i], block_size);
  }
}

void KernelSet::launch(const kernels::Launch& launch, bool aligned, CUstream stream) const {
  const Operation operation = launch.operation;
  // GCM hashes the ciphertext, which the cipher either writes or may write over.
  if (operation.is_authenticated() && !operation.encrypt) {
    enqueue(kernels::Kernel::ghash, launch, stream);
  }
  enqueue(kernels::cipher_kernel(operation, aligned), launch, stream);
  if (operation.is_authenticated() && operation.encrypt) {
    enqueue(kernels::Kernel::ghash, launch, stream);
  }
}

int KernelSet::attribute(CUdevice_attribute which) const {
  int value = 0;
  GPUCRYPT_CUDA(cuDeviceGetAttribute, &value, which, device_);
  return value;
}

KernelSet::Function KernelSet::prepare(CUmodule module, const kernels::KernelInfo& kernel,
                                       unsigned block_size) const {
  const kernels::Shape& shape = kernel.shape;
  Function function{};
  function.most_warps =
      (block_size != 0 ? block_size : kernels::kMaxThreadsPerBlock) / kernels::kWarpSize;
  if (shape.warp_shared_bytes != 0) {
    const unsigned shared = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    function.most_warps = std::min(function.most_warps, shared / shape.warp_shared_bytes);
  }
  const unsigned shared_bytes = shape.shared_bytes(function.most_warps);
  GPUCRYPT_CUDA(cuModuleGetFunction, &function.handle, module, kernel.name);
  GPUCRYPT_CUDA(cuFuncSetAttribute, function.handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(shared_bytes));
  int per_multiprocessor = 0;
  GPUCRYPT_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_multiprocessor, function.handle,
                int(function.most_warps * kernels::kWarpSize), shared_bytes);
  function.resident_blocks =
      std::max(per_multiprocessor, 1) * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return function;
}

// A small launch gets small blocks, so that it ends sooner and leaves room for other streams.
void KernelSet::enqueue(kernels::Kernel kernel, kernels::Launch launch, CUstream stream) const {
  const Function& function = functions_[size_t(kernel)];
  const kernels::Shape& shape = kernels::kKernels[size_t(kernel)].shape;
  const auto rows_over = [&](unsigned parts) { return (launch.rows + parts - 1) / parts; };
  const unsigned warps = std::min(std::max(rows_over(function.resident_blocks), shape.fewest_warps),
                                  function.most_warps);
  std::array<void*, 1> parameters = {&launch};
  GPUCRYPT_CUDA(cuLaunchKernel, function.handle,
                std::min(rows_over(warps), function.resident_blocks), 1, 1,
                warps * kernels::kWarpSize, 1, 1, shape.shared_bytes(warps), stream,
                parameters.data(), nullptr);
}

}  // namespace gpucrypt::gpu
