// The __global__ function of each kernel. This file is compiled to a fatbin and nothing else.
#include "cuda/kernels/list.h"

namespace gpucrypt::kernels {

#define GPUCRYPT_ENTRY_POINT(name, ...)                                                    \
  extern "C" __global__ void __launch_bounds__(kMaxThreadsPerBlock, 1)                     \
      gpucrypt_##name(const __grid_constant__ __VA_ARGS__::Parameter parameter) {          \
    extern __shared__ __align__(16) uint8_t shared[];                                      \
    __VA_ARGS__::run(parameter, {threadIdx.x, blockIdx.x, blockDim.x, gridDim.x, shared}); \
  }

GPUCRYPT_PORTABLE_KERNELS(GPUCRYPT_ENTRY_POINT)
#if defined(GPUCRYPT_HAS_CLMAD)
GPUCRYPT_CLMAD_KERNELS(GPUCRYPT_ENTRY_POINT)
#endif

}  // namespace gpucrypt::kernels
