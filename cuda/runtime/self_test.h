// The test that a device passes before its first use.
#pragma once

#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {

// Runs every kernel through its main loop, on aligned and misaligned data, and compares all that it
// writes with the host's answer. Throws if one is wrong, unless doing without clmad mends that.
void run_self_test(Context& context, const Stream& stream);

}  // namespace gpucrypt::gpu
