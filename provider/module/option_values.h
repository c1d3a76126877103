// Values as people type them. Each parser gives nothing for text that it doesn't understand.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpucrypt {

// Without the spaces, line ends and one pair of quotes around it.
std::string_view unwrap(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
// The items between commas or spaces.
std::vector<std::string> split_list(std::string_view text);

std::optional<bool> parse_switch(std::string_view text);
std::optional<uint64_t> parse_number(std::string_view text, uint64_t least, uint64_t most);
// Bytes, or powers of 1024 as in 64M and 64MiB. Throws on 64MB, which could mean either power.
std::optional<uint64_t> parse_size(std::string_view text, uint64_t least, uint64_t most);

}  // namespace gpucrypt
