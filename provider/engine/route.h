// The choice between the CPU and the GPU.
#pragma once

#include "provider/engine/counters.h"
#include "provider/engine/gpu_access.h"
#include "provider/engine/memory_kinds.h"
#include "provider/engine/workers.h"

namespace gpucrypt {

enum class GpuUse : uint8_t {
  none,
  preferred,  // once it is ready and has a slot free; the CPU takes the rest, and what fails
  required,
};

struct Route {
  GpuUse gpu = GpuUse::none;
  bool batched = false;
  unsigned helpers = 0;
  Counter cpu_reason = Counter::small;
  MemoryKinds memory{};
  unsigned callers = 1;
  unsigned busy_threads = 1;  // if every caller has as many helpers as this one
};

// An update shorter than this runs on the calling thread, and the engine needn't hear of it.
size_t shortest_routed(const cpu::Key& key, const Options& options);

// Starts the GPU if the job requires it, and throws if that fails.
Route choose_route(const Job& job, const Options& options, GpuAccess& access, Load load);

// Roughly what one core does in that time.
size_t cpu_bytes_in(const cpu::Key& key, size_t microseconds);

}  // namespace gpucrypt
