// Finds out what kind of memory a job's pointers really refer to.
#pragma once

#include "cuda/gpu.h"
#include "provider/engine/job.h"

namespace gpucrypt {

struct MemoryKinds {
  gpu::Work work;
  int device = gpu::kAnyDevice;  // the one that holds the data, if any does

  bool is_all(gpu::Memory memory) const {
    return work.input.memory == memory && work.output.memory == memory;
  }

  bool needs_staging() const {
    return work.input.memory == gpu::Memory::ordinary ||
           work.output.memory == gpu::Memory::ordinary;
  }
};

// Throws std::invalid_argument where that differs from what the caller said.
MemoryKinds find_memory_kinds(const Job& job, gpu::Gpus& gpus);

}  // namespace gpucrypt
