#include "cli/common/error.h"

#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <system_error>

namespace gpucrypt::cli {
namespace {

// The length of the UTF-8 character that `text` starts with, or 0 if it is none or isn't harmless.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) {
    return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  }
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) {
    return 0;
  }
  char32_t code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (c & 0x3f);
  }
  // By length. Below them lie the overlong forms, and the C1 controls from 0x80 to 0x9f.
  constexpr std::array<char32_t, 5> kLeastCodes = {0, 0, 0xa0, 0x800, 0x10000};
  const bool sets_direction =
      (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return code >= kLeastCodes.at(length) && is_character && !sets_direction ? length : 0;
}

std::string escape(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const std::size_t length =
        kept.find(text.front()) != std::string_view::npos ? 1 : harmless_length(text);
    if (length != 0) {
      result += text.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace

void throw_system_error(const std::string& what, int code) {
  throw Error(what + ": " + std::generic_category().message(code));
}

void throw_openssl_error(const std::string& what) {
  const std::string reasons = take_openssl_errors();
  throw Error(reasons.empty() ? what : what + ": " + reasons);
}

std::string take_openssl_errors() {
  std::string all;
  const char* data = nullptr;
  int flags = 0;
  while (const auto code = ERR_get_error_all(nullptr, nullptr, nullptr, &data, &flags)) {
    const bool has_detail = (flags & ERR_TXT_STRING) != 0 && data != nullptr && *data != '\0';
    const char* reason = ERR_reason_error_string(code);
    std::string text = reason != nullptr ? reason : "";
    if (has_detail) {
      text += text.empty() ? data : std::string(" (") + data + ")";
    }
    if (all.find(text) == std::string::npos) {
      all += (all.empty() ? "" : "; ") + text;
    }
  }
  return all;
}

std::string printable(std::string_view text) { return escape(text, "\n"); }

std::string quote(std::string_view text) { return "'" + escape(text, "") + "'"; }

void tell(const std::string& message) {
  (void)std::fprintf(stderr, "gpucrypt: %s\n", printable(message).c_str());
}

void warn(const std::string& message) { tell("warning: " + message); }

}  // namespace gpucrypt::cli
