#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gpucrypt::cli {

// Ends the command with status 1. main() prints the message, which names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A mistake on the command line: status 2, and a pointer to --help.
class UsageError : public Error {
 public:
  using Error::Error;
};

// An input that is not what the options say it is, as opposed to one that can't be read.
class BadData : public Error {
 public:
  using Error::Error;
};

// Throws "what: No space left on device".
[[noreturn]] void throw_system_error(const std::string& what, int code = errno);

// Throws "what: reasons" and empties this thread's OpenSSL error queue.
[[noreturn]] void throw_openssl_error(const std::string& what);

// Empties this thread's OpenSSL error queue into one line, the first cause first.
std::string take_openssl_errors();

// Text that a terminal shows and doesn't obey. Control characters other than the line feed, those
// that reverse the direction of writing, and bytes that aren't UTF-8 become escapes such as \x1b.
std::string printable(std::string_view text);

// A user's text, printable, on one line and in quotation marks.
std::string quote(std::string_view text);

// Both print a line on standard error, after "gpucrypt: ".
void tell(const std::string& message);
void warn(const std::string& message);

}  // namespace gpucrypt::cli
