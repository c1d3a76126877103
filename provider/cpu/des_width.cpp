#include "provider/cpu/des_width.h"

#include <array>

namespace gpucrypt::cpu {

std::span<const DesWidth* const> supported_des_widths() {
#if defined(__x86_64__)
  static constexpr std::array kWidths = {&kDesWidthAvx512, &kDesWidthAvx2, &kDesWidthPortable};
  if (!__builtin_cpu_supports("avx2")) {
    return std::span(kWidths).last(1);
  }
  return std::span(kWidths).last(__builtin_cpu_supports("avx512f") ? 3 : 2);
#else
  static constexpr std::array kWidths = {&kDesWidthPortable};
  return kWidths;
#endif
}

}  // namespace gpucrypt::cpu
