// Our work on the host program's streams: waiting for one, and queueing a batch on one.
#pragma once

#include "cuda/runtime/context.h"

namespace gpucrypt::gpu {

// Waits for the work on a stream, before we touch device memory of `context`'s GPU.
void wait_for_caller(const Context& context, CUstream stream);

// Queues the batch's kernels and returns. The batch's table is made on the device, in the caller's
// workspace, so no slot takes part and a graph may replay them. Throws std::invalid_argument if the
// kernels couldn't reach the stream or one of the batch's arrays.
void enqueue_batch(const Context& context, const kernels::Batch& batch, CUstream stream);

}  // namespace gpucrypt::gpu
