#pragma once

#include <vector>

#include "cli/common/module.h"
#include "cli/stream/buffer_pool.h"
#include "cli/stream/cut.h"
#include "cli/stream/input.h"

namespace gpucrypt::cli {

// The provider's `threads` option as a number.
std::size_t thread_limit(const Module& module);

// Passes all of `input` through the stages, on at most `threads` threads, the caller's included.
// An input of one piece starts none. When a piece fails, those before it still go all the way,
// and the exception of the earliest such piece is thrown here.
void run_pipeline(Input& input, const std::vector<Stage*>& stages, BufferPool& buffers,
                  std::size_t threads, const Cut& cut = {});

}  // namespace gpucrypt::cli
