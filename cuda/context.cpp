#include "cuda/context.h"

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
  unsigned warps = (block_size != 0 ? block_size : shape.threads_per_block) / kernels::kWarpSize;
  if (shape.warp_shared_bytes != 0) {
    const unsigned shared = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    warps = std::min(warps, shared / shape.warp_shared_bytes);
  }
  Function function{};
  function.threads = warps * kernels::kWarpSize;
  function.shared_bytes = shape.block_shared_bytes + warps * shape.warp_shared_bytes;
  GPUCRYPT_CUDA(cuModuleGetFunction, &function.handle, module, kernel.name);
  GPUCRYPT_CUDA(cuFuncSetAttribute, function.handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(function.shared_bytes));
  int per_multiprocessor = 0;
  GPUCRYPT_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_multiprocessor, function.handle,
                int(function.threads), function.shared_bytes);
  function.resident_blocks =
      per_multiprocessor * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return function;
}

void Context::launch(kernels::Kernel kernel, kernels::Launch launch, CUstream stream) const {
  const Function& function = functions_[size_t(kernel)];
  std::array<void*, 1> parameters = {&launch};
  GPUCRYPT_CUDA(cuLaunchKernel, function.handle, std::min(function.resident_blocks, launch.rows), 1,
                1, function.threads, 1, 1, function.shared_bytes, stream, parameters.data(),
                nullptr);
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
