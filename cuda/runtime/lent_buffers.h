// The buffers that the host program has allocated through us. They belong to the process rather
// than to a Gpus, because a forked child inherits them and may release them.
#pragma once

#include "cuda/runtime/context.h"

namespace gpucrypt::gpu {

void* lend_buffer(const Context& context, Memory memory, size_t size);
// Waits for the work that may still use the buffer, wipes it and frees it. Other addresses are
// ignored.
void take_back_buffer(void* address) noexcept;

}  // namespace gpucrypt::gpu
