#include "provider/module/option_values.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace gpucrypt {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Not tolower() or toupper(), whose answers depend on the host's locale.
std::string move_letters(std::string_view text, char from, char to) {
  std::string moved(text);
  for (char& c : moved) {
    c = c >= from && c < from + 26 ? char(c - from + to) : c;
  }
  return moved;
}

}  // namespace

std::string_view unwrap(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::string to_lower(std::string_view text) { return move_letters(text, 'A', 'a'); }

std::string to_upper(std::string_view text) { return move_letters(text, 'a', 'A'); }

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(", \t", start), text.size());
    if (end > start) {
      items.emplace_back(text.substr(start, end - start));
    }
    start = end + 1;
  }
  return items;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "1" || word == "yes" || word == "true" || word == "on") {
    return true;
  }
  if (word == "0" || word == "no" || word == "false" || word == "off") {
    return false;
  }
  return std::nullopt;
}

std::optional<uint64_t> parse_number(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number < least || number > most) {
    return std::nullopt;
  }
  return number;
}

std::optional<uint64_t> parse_size(std::string_view text, uint64_t least, uint64_t most) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = to_lower(trim(text.substr(digits)));
  size_t shift = 0;
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmg").find(unit.front());
    if (power != std::string_view::npos && unit.substr(1) == "b") {
      throw std::invalid_argument("its unit is ambiguous, a power of 1000 or of 1024");
    }
    if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "ib")) {
      return std::nullopt;
    }
    shift = 10 * (power + 1);
  }
  const auto count = parse_number(text.substr(0, digits), 0, most >> shift);
  return count && *count << shift >= least ? std::optional(*count << shift) : std::nullopt;
}

}  // namespace gpucrypt
