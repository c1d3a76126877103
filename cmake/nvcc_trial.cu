// An nvcc that compiles this agrees with the machine's C and C++ headers. See Nvcc.cmake.
#include <algorithm>
#include <bit>
#include <cstring>

__global__ void trial(unsigned* word) { *word = std::min(*word, std::bit_ceil(3U)); }
