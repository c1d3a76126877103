// Which of our back ends this CPU can run. All tests of CPU features are made here.
#pragma once

#include <span>

#include "provider/cpu/backend.h"

namespace gpucrypt::cpu {

// A value of the option `cpu_width`, and the code that it stands for on this CPU.
struct Width {
  const char* name;
  const Implementation* des;
  const Implementation* aes;  // null where AES is left to stock
};

// The first is the default. They go from widest to narrowest, but for "aesni", which comes last.
// That is our vector AES at 128 bits, a width at which Valgrind can check it.
std::span<const Width> supported_widths();

// Each is defined in a file of its own, which is compiled for its instruction set.
extern const Implementation kAesVaes512;
extern const Implementation kAesVaes256;
extern const Implementation kAesAesni128;
extern const Implementation kDesAvx512;
extern const Implementation kDesAvx2;
extern const Implementation kDesPortable;

}  // namespace gpucrypt::cpu
