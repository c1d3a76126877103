#pragma once

#include <string>
#include <string_view>

namespace gpucrypt::cli {

// Sums up in words the lines of JSON that processes left under the provider's `stats` option.
std::string report_stats(std::string_view lines);

}  // namespace gpucrypt::cli
