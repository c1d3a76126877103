// The CUDA driver as a host program would call it, and the stand-in device's controls.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <vector>

#include "test/robustness/harness/scenario.h"
#include "test/standin/standin.h"

// Every driver has this form, while the one that cuda.h names differs between CUDA 12 and 13.
extern "C" CUresult cuCtxCreate_v2(CUcontext* pctx, unsigned flags, CUdevice dev);

namespace robustness {

inline void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  require(symbol != nullptr, name);
  return symbol;
}

// The name is expanded first, since cuda.h maps some to versioned symbols.
#define ROBUSTNESS_STRING(text) #text
#define DRIVER(name) reinterpret_cast<decltype(&(name))>(driver_symbol(ROBUSTNESS_STRING(name)))
#define CUDA(name, ...) require(DRIVER(name)(__VA_ARGS__) == CUDA_SUCCESS, #name " to succeed")

// Starts CUDA, and makes the first GPU's primary context current, as the CUDA runtime would.
inline CUcontext enter_primary_context() {
  CUcontext context = nullptr;
  CUDA(cuInit, 0);
  CUDA(cuDevicePrimaryCtxRetain, &context, 0);
  CUDA(cuCtxPushCurrent, context);
  return context;
}

// A blocking stream, as cudaStreamCreate() makes.
inline CUstream make_stream(unsigned flags = CU_STREAM_DEFAULT) {
  CUstream stream = nullptr;
  CUDA(cuStreamCreate, &stream, flags);
  return stream;
}

inline std::vector<CUdeviceptr> fill_device_memory() {
  std::vector<CUdeviceptr> allocations;
  const auto allocate = DRIVER(cuMemAlloc);
  for (size_t size = size_t{1} << 38; size >= 64 * kKiB; size /= 2) {
    for (CUdeviceptr address = 0; allocate(&address, size) == CUDA_SUCCESS;) {
      allocations.push_back(address);
    }
  }
  return allocations;
}

// A digit for each GPU whose primary context exists.
inline std::string active_gpus() {
  int count = 0;
  CUDA(cuDeviceGetCount, &count);
  std::string digits;
  for (int device = 0; device < count; ++device) {
    unsigned flags = 0;
    int active = 0;
    CUDA(cuDevicePrimaryCtxGetState, device, &flags, &active);
    digits += active != 0 ? std::to_string(device) : "";
  }
  return digits;
}

}  // namespace robustness
