#include "cli/common/units.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpucrypt::cli {

std::string format_size(std::uint64_t bytes) {
  if (bytes < kKiB) {
    return std::to_string(bytes) + " B";
  }
  constexpr std::array kUnits = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  auto value = static_cast<double>(bytes) / kKiB;
  std::size_t unit = 0;
  for (; value >= kKiB - 0.05; ++unit) {  // Never "1024.0".
    value /= kKiB;
  }
  const auto tenths = std::lround(value * 10);
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + kUnits.at(unit);
}

std::string format_duration(double seconds) {
  const auto whole = std::lround(std::clamp(seconds, 0.0, 1e9));
  const auto two_digits = [](long value) { return std::to_string(100 + value).substr(1); };
  const std::string minutes =
      whole < 3600 ? std::to_string(whole / 60)
                   : std::to_string(whole / 3600) + ":" + two_digits(whole / 60 % 60);
  return minutes + ":" + two_digits(whole % 60);
}

std::string count_of(std::uint64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace gpucrypt::cli
