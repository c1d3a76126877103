// Order between the host program's streams and our work.
#pragma once

#include "cuda/runtime/context.h"

namespace gpucrypt::gpu {

// Waits for the work on a stream, before we touch device memory of `context`'s GPU.
void wait_for_caller(const Context& context, CUstream stream);

}  // namespace gpucrypt::gpu
