// What the parts of the stand-in share.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <csignal>
#include <functional>

#include "test/standin/standin.h"

struct CUctx_st {
  int device = 0;
  std::atomic<bool> active{false};
  std::atomic<unsigned long long> id{1};
  std::atomic<bool> lost{false};
};

namespace standin {

constexpr int kMaxDevices = 8;

// That of the thread which called cuInit(), from which a real driver's threads would inherit it.
extern sigset_t signal_mask;

long variable(const char* name, long fallback);
[[noreturn]] void misuse(const char* what);

// The start of every call. Anything but success is to be returned.
CUresult enter(const char* name);
// The same for calls that need a current context, and one that isn't lost.
CUresult enter_context(const char* name);
CUcontext current_context();

// Where the host can reach `size` bytes at an address of any kind.
uint8_t* reach(const void* address, size_t size);
uint8_t* reach_device(const void* address, size_t size, CUcontext context);

// Runs the work later, on the stream's own thread, unless its device is lost by then.
void enqueue(CUstream stream, std::function<void()> work);
void drain(CUstream stream);

}  // namespace standin

#define STANDIN_ENTER(how)                                                        \
  if (const CUresult entered = standin::how(__func__); entered != CUDA_SUCCESS) { \
    return entered;                                                               \
  }
