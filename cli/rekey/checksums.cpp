#include "cli/rekey/checksums.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestList = kGiB;

struct Entry {
  std::string_view name;
  Checksum checksum;
};

bool is_hex(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c) != 0; });
}

std::string algorithm_of_length(std::size_t digits) {
  constexpr std::array<std::pair<std::size_t, const char*>, 6> kAlgorithms = {
      {{32, "MD5"}, {40, "SHA1"}, {56, "SHA224"}, {64, "SHA256"}, {96, "SHA384"}, {128, "SHA512"}}};
  for (const auto& [length, name] : kAlgorithms) {
    if (length == digits) {
      return name;
    }
  }
  throw Error("a checksum of " + count_of(digits, "hex digit") + " is not MD5, SHA-1 or SHA-2");
}

// "HEX  name", or "HEX *name".
std::optional<Entry> parse_plain(std::string_view line) {
  const std::string_view hex = line.substr(0, line.find_first_of(" \t"));
  std::string_view name = line.substr(std::min(hex.size() + 1, line.size()));
  if (name.starts_with(' ') || name.starts_with('*')) {
    name.remove_prefix(1);
  }
  if (!is_hex(hex) || name.empty()) {
    return std::nullopt;
  }
  return Entry{name, {algorithm_of_length(hex.size()), lower_case(hex)}};
}

// "SHA256 (name) = HEX", or "SHA2-256(name)= HEX".
std::optional<Entry> parse_tagged(std::string_view line) {
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string_view::npos || open >= close) {
    return std::nullopt;
  }
  const std::string_view algorithm = trim(line.substr(0, open));
  const std::string_view rest = trim(line.substr(close + 1));
  if (algorithm.empty() || !rest.starts_with('=') || !is_hex(trim(rest.substr(1)))) {
    return std::nullopt;
  }
  return Entry{line.substr(open + 1, close - open - 1),
               {algorithm == "BLAKE2b" ? "BLAKE2B-512" : std::string(algorithm),
                lower_case(trim(rest.substr(1)))}};
}

// GNU's tools mark with a leading backslash a line whose name they had to escape.
std::string unescape(std::string_view name) {
  std::string plain;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '\\' && i + 1 < name.size()) {
      const char code = name[++i];
      plain += code == 'n' ? '\n' : code == 'r' ? '\r' : code;
    } else {
      plain += name[i];
    }
  }
  return plain;
}

}  // namespace

ChecksumList::ChecksumList(const File& file) : label_(file.label()) {
  const std::string text = file.read_all(kLongestList);
  if (looks_like_utf16(text)) {
    throw Error(label_ + " is UTF-16; save it as UTF-8");
  }
  const bool zero_ended = text.ends_with('\0');  // sha256sum --zero
  std::size_t number = 0;
  for (const std::string_view line : zero_ended ? split(text, '\0') : split_lines(text)) {
    ++number;
    try {
      add_line(line);
    } catch (const Error& error) {
      throw Error(label_ + ", line " + std::to_string(number) + ": " + error.what());
    }
  }
  if (by_name_.empty()) {
    throw Error(label_ + " holds no checksums");
  }
}

void ChecksumList::add_line(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (line.empty() || line.starts_with('#')) {
    return;
  }
  const bool escaped = line.starts_with('\\');
  line.remove_prefix(escaped ? 1 : 0);
  std::optional<Entry> entry = parse_plain(line);
  if (!entry) {
    entry = parse_tagged(line);
  }
  if (!entry) {
    throw Error("expected 'CHECKSUM  NAME', as sha256sum writes, or 'SHA256 (NAME) = CHECKSUM'");
  }
  const std::string name =
      fs::path(escaped ? unescape(entry->name) : std::string(entry->name)).lexically_normal();
  const Checksum& kept = by_name_.emplace(name, entry->checksum).first->second;
  if (kept.algorithm == entry->checksum.algorithm && kept != entry->checksum) {
    throw Error(quote(name) + " has another checksum on an earlier line");
  }
  if (trim(name) != name) {
    by_trimmed_name_.emplace(trim(name), entry->checksum);
  }
}

const Checksum& ChecksumList::find(const Task& task) const {
  const fs::path whole = fs::path(task.source).lexically_normal();
  for (const fs::path& name : {fs::path(task.name), fs::path(task.name).replace_extension(), whole,
                               fs::path(whole).replace_extension()}) {
    for (const auto* table : {&by_name_, &by_trimmed_name_}) {
      if (const auto found = table->find(name); found != table->end()) {
        return found->second;
      }
    }
  }
  throw Error(label_ + " has no checksum for " + quote(task.name));
}

}  // namespace gpucrypt::cli
