// Keys that stay on a GPU, for batches.
#pragma once

#include "cuda/runtime/context.h"

namespace gpucrypt::gpu {

// As Gpus::load_keys(). The context must outlive the table.
std::unique_ptr<KeyTable> make_key_table(const Context& context, Operation operation,
                                         std::span<const uint8_t> keys, size_t key_size);

}  // namespace gpucrypt::gpu
