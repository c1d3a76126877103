// Queues many copies with few calls to the driver.
#pragma once

#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {

// No copy may write what another reads or writes. It needs a Context::Scope.
void enqueue_copies(const Context& context, const Stream& stream, std::span<const Copy> copies);

}  // namespace gpucrypt::gpu
