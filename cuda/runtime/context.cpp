#include "cuda/runtime/context.h"

#include <array>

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
  kernels_.emplace(device_, block_size);
  GPUCRYPT_CUDA(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  GPUCRYPT_CUDA(cuDeviceGetAttribute, &value, which, device_);
  return value;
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
