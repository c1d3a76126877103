#include "test/robustness/harness/scenario.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <span>
#include <thread>

namespace robustness {
namespace {

constexpr int kSkipped = 77;
std::span<char*> arguments;

auto& scenarios() {
  static std::map<std::string, void (*)()> by_name;
  return by_name;
}

}  // namespace

bool add_scenario(const char* name, void (*run)()) noexcept {
  return scenarios().emplace(name, run).second;
}

std::string text_argument(const char* name, const char* fallback) {
  const std::string prefix = std::string(name) + "=";
  for (const char* argument : arguments) {
    if (std::string_view(argument).starts_with(prefix)) {
      return argument + prefix.size();
    }
  }
  if (fallback == nullptr) {
    fail("the argument " + prefix + "VALUE is missing");
  }
  return fallback;
}

size_t number_argument(const char* name, const char* fallback) {
  return std::stoull(text_argument(name, fallback));
}

void fail(const std::string& why) {
  dprintf(STDERR_FILENO, "robustness[%d]: %s\n", getpid(), why.c_str());
  _exit(1);
}

void skip(const std::string& why) {
  dprintf(STDERR_FILENO, "%s\n", why.c_str());
  _exit(kSkipped);
}

void await(const char* what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    require(std::chrono::steady_clock::now() < deadline, what);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Record& Record::add(const char* name, int64_t value) {
  fields_ += std::string(",\"") + name + "\":" + std::to_string(value);
  return *this;
}

Record& Record::add(const char* name, const std::string& value) {
  fields_ += std::string(",\"") + name + "\":\"";
  for (const char c : value) {
    fields_ += c < ' ' || c == '"' || c == '\\' ? '?' : c;
  }
  fields_ += '"';
  return *this;
}

Record& Record::add(const Record& other) {
  fields_ += other.fields_;
  return *this;
}

void Record::print() const {
  const std::string line = "{" + fields_.substr(1) + "}\n";
  require(write(STDOUT_FILENO, line.data(), line.size()) == ssize_t(line.size()), "a whole write");
}

}  // namespace robustness

int main(int count, char** words) {
  const auto& scenarios = robustness::scenarios();
  const auto found = scenarios.find(count > 1 ? words[1] : "");
  if (found == scenarios.end()) {
    dprintf(STDERR_FILENO, "usage: %s SCENARIO [NAME=VALUE]...\nscenarios:\n", words[0]);
    for (const auto& [name, run] : scenarios) {
      dprintf(STDERR_FILENO, "  %s\n", name.c_str());
    }
    return 2;
  }
  robustness::arguments = {words + 2, words + count};
  found->second();
  return 0;
}
