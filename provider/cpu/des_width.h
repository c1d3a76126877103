// Bitsliced DES on the CPU, by vector width.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ciphers/des_schedule.h"

namespace gpucrypt::cpu {

struct DesWidth {
  const char* name;
  size_t bytes_per_microsecond;  // roughly, for one pass on one core
  uint32_t inverted_outputs;     // for des::make_mask()
  // ECB if `iv` is null, else CBC decryption. `out` is `in` or lies apart from it.
  void (*crypt)(const des::Schedule& schedule, int passes, const uint8_t* iv, const uint8_t* in,
                uint8_t* out, size_t size);
};

extern const DesWidth kDesWidthAvx512;
extern const DesWidth kDesWidthAvx2;
extern const DesWidth kDesWidthPortable;

// Those that this CPU can run, widest first.
std::span<const DesWidth* const> supported_des_widths();

}  // namespace gpucrypt::cpu
