#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gpucrypt::cli {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;

// "512 B", "1.5 GiB".
std::string format_size(std::uint64_t bytes);

// "0:07", "1:02:03".
std::string format_duration(double seconds);

// "1 file", "3 files".
std::string count_of(std::uint64_t count, const std::string& noun);

}  // namespace gpucrypt::cli
