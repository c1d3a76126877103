// What kind of memory an address refers to.
#pragma once

#include "cuda/gpu.h"

namespace gpucrypt::gpu {

// As in Gpus.
Location locate_pointer(const void* address);
Location locate_host_pointer(const void* address);

// From the address to the end of the driver's allocation or reservation, where a transfer may be
// split. It is unbounded outside one, and in device memory that has nothing of its own after it:
// the driver would take the rest for host memory, and crash.
size_t bytes_left_in_range(const void* address);

}  // namespace gpucrypt::gpu
