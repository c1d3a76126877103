#include "cli/bench/report/json.h"

#include <openssl/asn1.h>

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <string_view>

#include "cli/common/file.h"

namespace gpucrypt::cli::bench {
namespace {

bool is_utf8(std::string_view text) {
  return ASN1_mbstring_copy(nullptr, as_bytes(text).data(), static_cast<int>(text.size()),
                            MBSTRING_UTF8, B_ASN1_UTF8STRING) >= 0;
}

// A file name need not be UTF-8, as JSON must. Such a text is read as Latin-1.
std::string encode(std::string_view text) {
  const bool latin1 = !is_utf8(text);
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || (latin1 && code > '~') || letter == '"' || letter == '\\') {
      result += std::string("\\u00") + kHex[code >> 4] + kHex[code & 15];
    } else {
      result += letter;
    }
  }
  return result + "\"";
}

template <std::integral T>
std::string encode(T value) {
  if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else {
    return std::to_string(value);
  }
}

std::string encode(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) {
    return "null";
  }
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), *value).ptr};
}

class Object {
 public:
  template <typename T>
  Object& add(std::string_view name, const T& value) {
    return add_encoded(name, encode(value));
  }

  Object& add_encoded(std::string_view name, const std::string& value) {
    members_ += (members_.empty() ? "" : ", ") + encode(name) + ": " + value;
    return *this;
  }

  [[nodiscard]] std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

template <typename Items, typename Encode>
std::string array_of(const Items& items, const Encode& encode_item) {
  std::string text;
  for (const auto& item : items) {
    text += (text.empty() ? "\n" : ",\n") + encode_item(item);
  }
  return "[" + text + "]";
}

template <typename Pairs>
std::string object_of(const Pairs& pairs) {
  Object object;
  for (const auto& [name, value] : pairs) {
    object.add(name, value);
  }
  return object.text();
}

std::string figure_json(const Figure& figure) {
  Object object;
  object.add("contender", figure.contender);
  if (!figure.error.empty()) {
    return object.add("error", figure.error).text();
  }
  return object.add("median", figure.rate.median)
      .add("low", figure.rate.low)
      .add("high", figure.rate.high)
      .add("samples", figure.rate.samples)
      .add("ratio", figure.ratio)
      .add("gpu_share", figure.gpu_share)
      .add("call_bytes", figure.call_bytes)
      .add("checked", figure.checked)
      .add("cuda_started", figure.cuda_started)
      .add("busy_cores", figure.busy_cores)
      .add("cpu_seconds_per_gb", figure.cpu_seconds_per_gb)
      .add("gpu_joules_per_gb", figure.gpu_joules_per_gb)
      .add("pinned_bytes", figure.pinned_bytes)
      .text();
}

std::string row_json(const Row& row) {
  const Workload& work = row.work;
  return Object()
      .add("cipher", work.cipher->name)
      .add("direction", name_of(work.direction))
      .add("call", name_of(work.call))
      .add("size", work.size)
      .add("messages", work.messages)
      .add("memory", name_of(work.memory))
      .add("misaligned", work.misaligned)
      .add("callers", work.callers)
      .add("own_keys", work.own_keys)
      .add("note", row.note)
      .add("unit", work.call == Call::kNewContext ? "contexts/s" : "bytes/s")
      .add_encoded("figures", array_of(row.figures, figure_json))
      .text();
}

std::string finding_json(const Finding& finding) {
  return Object()
      .add("name", finding.name)
      .add("text", finding.text)
      .add("failed", finding.failed)
      .add_encoded("values", object_of(finding.values))
      .text();
}

std::string section_json(const Section& section) {
  return Object()
      .add("name", section.name)
      .add("method", section.method)
      .add("seconds", section.seconds)
      .add_encoded("rows", array_of(section.rows, row_json))
      .add_encoded("findings", array_of(section.findings, finding_json))
      .add_encoded("skipped", array_of(section.skipped, [](auto& text) { return encode(text); }))
      .text();
}

}  // namespace

std::string to_json(const Results& results) {
  return Object()
             .add_encoded("machine", object_of(results.machine))
             .add("failures", results.failures())
             .add_encoded("suites", array_of(results.sections, section_json))
             .text() +
         "\n";
}

}  // namespace gpucrypt::cli::bench
