// The test programs run one scenario each time:  robustness SCENARIO [NAME=VALUE]...
//
// A scenario prints what it saw as lines of JSON, for the tests to judge. The provider's options
// come from the environment, and the module from the program's own folder.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define ROBUSTNESS_SANITIZED 1
#else
#define ROBUSTNESS_SANITIZED 0
#endif

namespace robustness {

constexpr bool kSanitized = ROBUSTNESS_SANITIZED != 0;
constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

bool add_scenario(const char* name, void (*run)()) noexcept;

#define SCENARIO(name)                                     \
  void run_##name();                                       \
  const bool has_##name = add_scenario(#name, run_##name); \
  void run_##name()

// Without a fallback, the argument must have been given.
std::string text_argument(const char* name, const char* fallback = nullptr);
size_t number_argument(const char* name, const char* fallback = nullptr);

// Both end the process at once, whatever its other threads are doing.
[[noreturn]] void fail(const std::string& why);
[[noreturn]] void skip(const std::string& why);

inline void require(bool condition, const char* what) {
  if (!condition) {
    fail(std::string("expected: ") + what);
  }
}

// Fails if the condition stays false for so long that it must be stuck.
void await(const char* what, const std::function<bool()>& condition);

class Record {
 public:
  Record& add(const char* name, int64_t value);
  Record& add(const char* name, const std::string& value);
  Record& add(const Record& other);
  // In one write, so that the lines of threads and processes don't mix.
  void print() const;

 private:
  std::string fields_;
};

}  // namespace robustness
