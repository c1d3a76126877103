// The pinned and device memory of this process, found without the provider's help.
#pragma once

#include "test/robustness/harness/library.h"

namespace robustness {

struct CudaAllocation {
  Memory memory;
  uintptr_t address;
  size_t size;
};

// Asks the driver about the whole address space, which a sanitizer makes too large.
std::vector<CudaAllocation> find_cuda_allocations();

}  // namespace robustness
