// The functions behind GPUCRYPT_PARAM_ALLOCATOR.
#pragma once

#include "provider/include/gpucrypt.h"

namespace gpucrypt {

// Their `self` must point into an Allocator.
extern const gpucrypt_allocator kAllocatorFunctions;

}  // namespace gpucrypt
