#include "cli/common/error.h"

#include <openssl/err.h>

#include <cstdio>
#include <system_error>

namespace gpucrypt::cli {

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

std::string quote(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "'";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      result += c;
    }
  }
  return result + "'";
}

void warn(const std::string& message) {
  (void)std::fprintf(stderr, "gpucrypt: warning: %s\n", message.c_str());
}

}  // namespace gpucrypt::cli
