#include "cli/host/report.h"

#include <gpucrypt.h>

#include <array>
#include <charconv>
#include <set>

#include "cli/common/text.h"
#include "cli/common/units.h"

namespace gpucrypt::cli {
namespace {

struct Reason {
  const char* counter;
  const char* words;
};

constexpr auto kReasons = std::to_array<Reason>({
    {GPUCRYPT_PARAM_CPU_SMALL_BYTES, "in updates too small to repay a transfer"},
    {GPUCRYPT_PARAM_CPU_SERIAL_BYTES, "in CBC encryption, where one stream is serial"},
    {GPUCRYPT_PARAM_CPU_FASTER_BYTES, "because the CPU was the faster choice"},
    {GPUCRYPT_PARAM_CPU_NO_GPU_BYTES, "because no GPU was ready"},
});

constexpr std::string_view kNoProcesses =
    "gpucrypt: no process reported using the provider. The program may have asked OpenSSL for no\n"
    "cipher, have a crypto library or library context of its own, have changed its user, or have\n"
    "been killed or left through _exit().\n";

// What follows a key. The provider writes flat objects, in whose texts every " is escaped.
std::string_view after_key(std::string_view object, const std::string& key) {
  const std::string label = '"' + key + "\":";
  const std::size_t found = object.find(label);
  return found == std::string_view::npos ? "" : trim(object.substr(found + label.size()));
}

std::uint64_t sum(const std::vector<std::string_view>& objects, const char* counter) {
  std::uint64_t total = 0;
  for (const std::string_view object : objects) {
    const std::string_view text = after_key(object, counter);
    std::uint64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    total += value;
  }
  return total;
}

// Control characters stay escaped.
std::string text_of(std::string_view object, const char* key) {
  const std::string_view rest = after_key(object, key);
  std::string text;
  for (std::size_t i = 1; i < rest.size() && rest[i] != '"'; ++i) {
    if (rest.substr(i).starts_with("\\\"") || rest.substr(i).starts_with("\\\\")) {
      ++i;
    }
    text += rest[i];
  }
  return text;
}

std::string describe_bytes(std::uint64_t bytes) {
  return count_of(bytes, "byte") + (bytes < kKiB ? "" : " (" + format_size(bytes) + ")");
}

}  // namespace

std::string report_stats(std::string_view lines) {
  const std::vector<std::string_view> objects = split(lines, '\n');
  if (objects.empty()) {
    return std::string(kNoProcesses);
  }
  std::string text = "gpucrypt: " + std::to_string(objects.size()) +
                     (objects.size() == 1 ? " process" : " processes") + " loaded the provider\n";
  text += "  GPU: " + describe_bytes(sum(objects, GPUCRYPT_PARAM_GPU_BYTES)) + "\n";
  text += "  CPU: " + describe_bytes(sum(objects, GPUCRYPT_PARAM_CPU_BYTES)) + "\n";
  for (const auto& [counter, words] : kReasons) {
    if (const std::uint64_t bytes = sum(objects, counter)) {
      text += "    " + format_size(bytes) + " " + words + "\n";
    }
  }
  if (const std::uint64_t failures = sum(objects, GPUCRYPT_PARAM_GPU_FAILURES)) {
    text += "  " + count_of(failures, "GPU failure") + "\n";
  }
  std::set<std::string> notes;
  for (const std::string_view object : objects) {
    const std::string reason = text_of(object, GPUCRYPT_PARAM_GPU_REASON);
    if (!reason.empty() && notes.insert(reason).second) {
      text += "  GPU " + text_of(object, GPUCRYPT_PARAM_GPU_STATE) + ": " + reason + "\n";
    }
  }
  return text;
}

}  // namespace gpucrypt::cli
