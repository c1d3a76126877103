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
  std::atomic<unsigned long long> id{0};  // new after each reset
  std::atomic<int> references{0};         // to a primary context
  std::atomic<bool> lost{false};
};

namespace standin {

constexpr int kMaxDevices = 8;

// That of the thread which called cuInit(), from which a real driver's threads would inherit it.
extern sigset_t signal_mask;

long variable(const char* name, long fallback);
// The most that a block may have.
int shared_bytes();
[[noreturn]] void misuse(const char* what);

// The start of every call. Anything but success is to be returned.
CUresult enter(const char* name);
// The same for calls that need a current context, and one that isn't lost.
CUresult enter_context(const char* name);
CUcontext current_context();

// Where the host can reach `size` bytes at an address of any kind.
uint8_t* reach(const void* address, size_t size);
// The same for what a kernel of that context can reach: its GPU's memory, and pinned memory.
uint8_t* reach_device(const void* address, size_t size, CUcontext context);

struct Reachable {
  uintptr_t begin;
  size_t size;
  uint8_t* contents;
};
// The whole of what reach_device() accepts around an address.
Reachable allocation_at(const void* address, CUcontext context);

// Runs the work later, on the stream's own thread, unless its device is lost by then. If the stream
// is being captured, it runs at each launch of the graph instead.
void enqueue(CUstream handle, std::function<void()> work);
void drain(CUstream handle);
// Waits for the work now queued on all of a context's streams.
void drain_context(CUcontext context);

}  // namespace standin

#define STANDIN_ENTER(how)                                                        \
  if (const CUresult entered = standin::how(__func__); entered != CUDA_SUCCESS) { \
    return entered;                                                               \
  }
