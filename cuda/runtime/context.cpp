#include "cuda/runtime/context.h"

#include <algorithm>

extern "C" const unsigned char gpucrypt_fatbin[];

namespace gpucrypt::gpu {

Context::Scope::Scope(const Context& context) {
  // The host's cudaDeviceReset() leaves our streams dangling, and gives the context a new identity.
  unsigned long long id = 0;
  GPUCRYPT_CUDA(cuCtxGetId, context.handle_, &id);
  if (id != context.id_) {
    throw Error("the host program has reset the device");
  }
  GPUCRYPT_CUDA(cuCtxPushCurrent, context.handle_);
  // Otherwise our calls would break a graph that another of the host's threads is capturing.
  const CUresult result = driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  if (result != CUDA_SUCCESS) {
    driver().cuCtxPopCurrent(nullptr);
    check(result, "cuThreadExchangeStreamCaptureMode");
  }
}

void Context::Scope::leave() noexcept {
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  driver().cuCtxPopCurrent(nullptr);
}

Context::Context(int index, unsigned block_size) {
  GPUCRYPT_CUDA(cuDeviceGet, &device_, index);
  std::array<char, 256> name{};
  GPUCRYPT_CUDA(cuDeviceGetName, name.data(), int(name.size()) - 1, device_);
  description_ = std::string(name.data()) + ", compute capability " +
                 std::to_string(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) + "." +
                 std::to_string(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)) + ", " +
                 std::to_string(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) +
                 " multiprocessors";

  // The primary context is the one that a host's device pointers and streams belong to.
  GPUCRYPT_CUDA(cuDevicePrimaryCtxRetain, &handle_, device_);
  GPUCRYPT_CUDA(cuCtxGetId, handle_, &id_);
  const Scope scope(*this);
  CUmodule module = nullptr;
  GPUCRYPT_CUDA(cuModuleLoadData, &module, gpucrypt_fatbin);
  for (size_t i = 0; i < functions_.size(); ++i) {
    functions_[i] = prepare(module, kernels::kKernels[i], block_size);
  }
  GPUCRYPT_CUDA(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  GPUCRYPT_CUDA(cuDeviceGetAttribute, &value, which, device_);
  return value;
}

Context::Function Context::prepare(CUmodule module, const kernels::KernelInfo& kernel,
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
void Context::launch(kernels::Kernel kernel, kernels::Launch launch, CUstream stream) const {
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

void Context::copy(void* to, const void* from, size_t size) const {
  GPUCRYPT_CUDA(cuMemcpyAsync, device_address(to), device_address(from), size, stream_);
  GPUCRYPT_CUDA(cuStreamSynchronize, stream_);
}

void Context::zero(void* address, size_t size) const {
  GPUCRYPT_CUDA(cuMemsetD8Async, device_address(address), 0, size, stream_);
  GPUCRYPT_CUDA(cuStreamSynchronize, stream_);
}

}  // namespace gpucrypt::gpu
