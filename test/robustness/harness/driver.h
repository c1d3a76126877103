// The CUDA driver as a host program would call it, and the stand-in device's controls.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "test/robustness/harness/scenario.h"
#include "test/standin/standin.h"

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

}  // namespace robustness
