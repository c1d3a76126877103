#include "cli/enc/password.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

// openssl enc's limits. Its files can be read only by cutting where it cuts.
constexpr std::size_t kLongestPassLine = 1023;
constexpr std::size_t kLongestKfileLine = 127;
constexpr std::size_t kLongestTyped = 511;

void cut_at(Secret& text, unsigned char end) {
  text.erase(std::ranges::find(text, end), text.end());
}

// A byte at a time, because the data may follow on the same stream.
Secret read_line(const File& file, std::size_t limit) {
  Secret line;
  unsigned char c = 0;
  while (line.size() < limit && c != '\n' && file.read_some({&c, 1}) == 1) {
    line.push_back(c);
  }
  if (line.empty()) {
    throw Error("can't read a password from " + file.label() + ": it is empty");
  }
  if (c != '\n' && line.size() == limit) {
    warn("as in openssl enc, only the first " + std::to_string(limit) + " bytes of " +
         file.label() + " count as the password");
  }
  cut_at(line, '\n');
  if (std::ranges::find(line, 0) != line.end()) {
    cut_at(line, 0);
    warn("as in openssl enc, the password ends at the first zero byte of " + file.label() +
         "; is that file binary or UTF-16?");
  } else if (line.empty()) {
    warn("the password is empty, because the first line of " + file.label() + " is");
  }
  return line;
}

Secret read_kfile(const std::string& path) {
  Secret line = read_line(File::open_for_reading(path), kLongestKfileLine);
  while (!line.empty() && line.back() == '\r') {
    line.pop_back();
  }
  if (line.empty()) {
    throw Error("-kfile doesn't take an empty password");
  }
  return line;
}

Secret read_source(std::string_view source) {
  if (source == "stdin") {
    return read_line(File::duplicate(STDIN_FILENO, "standard input"), kLongestPassLine);
  }
  const std::string_view rest = source.substr(source.find(':') + 1);
  if (source.starts_with("pass:")) {
    return make_secret(rest);
  }
  if (source.starts_with("file:")) {
    return read_line(File::open_for_reading(rest), kLongestPassLine);
  }
  if (source.starts_with("env:")) {
    const char* value = std::getenv(std::string(rest).c_str());
    if (value == nullptr) {
      throw Error("can't read a password from the variable " + quote(rest) + ": it isn't set");
    }
    return make_secret(value);
  }
  const std::optional<std::uint64_t> number = parse_number(rest);
  if (source.starts_with("fd:") && number && *number <= INT_MAX) {
    const std::string label = "descriptor " + std::string(rest);
    return read_line(File::duplicate(static_cast<int>(*number), label), kLongestPassLine);
  }
  throw UsageError("-pass takes file:PATH, env:NAME, fd:NUMBER, stdin or pass:TEXT");
}

Secret ask(const std::string& prompt, bool confirm) {
  // With no terminal OpenSSL reads standard input, and must leave us what follows.
  (void)std::setvbuf(stdin, nullptr, _IONBF, 0);
  Secret typed(kLongestTyped + 2);
  if (EVP_read_pw_string(reinterpret_cast<char*>(typed.data()), kLongestTyped + 1, prompt.c_str(),
                         confirm ? 1 : 0) != 0) {
    take_openssl_errors();
    throw Error(std::string("no password was entered") + (confirm ? " twice alike" : "") +
                "; -pass takes one without asking");
  }
  cut_at(typed, 0);
  if (typed.empty()) {
    throw Error("the password is empty");
  }
  return typed;
}

}  // namespace

std::optional<Secret> obtain_password(const CipherOptions& options, const std::string& prompt,
                                      bool confirm) {
  if (options.password) {
    return options.password;
  }
  if (options.password_file) {
    return read_kfile(*options.password_file);
  }
  if (options.password_source) {
    return read_source(as_text(*options.password_source));
  }
  if (options.key_hex) {
    return std::nullopt;
  }
  return ask(prompt, confirm);
}

}  // namespace gpucrypt::cli
