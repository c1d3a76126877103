#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/common/file.h"

namespace gpucrypt::cli {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Whether text starts as UTF-16 does, which Windows PowerShell writes by default.
inline bool looks_like_utf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);

// The parts between separators. A separator at the very end starts no part.
std::vector<std::string_view> split(std::string_view text, char separator);

// The lines of a text file, without a byte order mark or their endings: LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Upper case, as openssl enc prints it.
std::string to_hex(ConstBytes bytes);

// Writes to standard output, and throws if that fails.
void print(std::string_view text);

}  // namespace gpucrypt::cli
