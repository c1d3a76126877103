// The known-answer test that a device passes before its first use.
#pragma once

#include "cuda/gpu.h"

namespace gpucrypt::gpu {

// Runs every cipher in every mode and direction, and throws at the first wrong answer.
void run_self_test(Slot& slot);

}  // namespace gpucrypt::gpu
