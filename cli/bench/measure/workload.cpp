#include "cli/bench/measure/workload.h"

#include <openssl/evp.h>
#include <openssl/objects.h>
#include <strings.h>

#include <array>

#include "cli/common/error.h"

namespace gpucrypt::cli::bench {
namespace {

constexpr std::array<CipherSpec, 18> kCiphers{{
    {"DES-EDE3-ECB", Mode::kEcb, 24, 8},
    {"DES-EDE3-CBC", Mode::kCbc, 24, 8},
    {"DES-EDE-ECB", Mode::kEcb, 16, 8},
    {"DES-EDE-CBC", Mode::kCbc, 16, 8},
    {"DES-ECB", Mode::kEcb, 8, 8},
    {"DES-CBC", Mode::kCbc, 8, 8},
    {"AES-128-ECB", Mode::kEcb, 16, 16},
    {"AES-128-CBC", Mode::kCbc, 16, 16},
    {"AES-128-CTR", Mode::kCtr, 16, 16},
    {"AES-128-GCM", Mode::kGcm, 16, 16},
    {"AES-192-ECB", Mode::kEcb, 24, 16},
    {"AES-192-CBC", Mode::kCbc, 24, 16},
    {"AES-192-CTR", Mode::kCtr, 24, 16},
    {"AES-192-GCM", Mode::kGcm, 24, 16},
    {"AES-256-ECB", Mode::kEcb, 32, 16},
    {"AES-256-CBC", Mode::kCbc, 32, 16},
    {"AES-256-CTR", Mode::kCtr, 32, 16},
    {"AES-256-GCM", Mode::kGcm, 32, 16},
}};

constexpr std::size_t kGcmIvLength = 12;
constexpr std::size_t kLongestSerialDes = kMiB;

}  // namespace

std::size_t CipherSpec::iv_length() const {
  if (mode == Mode::kEcb) {
    return 0;
  }
  return mode == Mode::kGcm ? kGcmIvLength : block_length;
}

std::span<const CipherSpec> all_ciphers() { return kCiphers; }

const CipherSpec& find_cipher(std::string_view name) {
  const std::string wanted(name);
  const EVP_CIPHER* known = EVP_get_cipherbyname(wanted.c_str());
  std::string names;
  for (const CipherSpec& cipher : kCiphers) {
    if (strcasecmp(cipher.name, wanted.c_str()) == 0 ||
        (known != nullptr && known == EVP_get_cipherbyname(cipher.name))) {
      return cipher;
    }
    names += std::string(names.empty() ? "" : ", ") + cipher.name;
  }
  throw UsageError("the cipher " + quote(name) + " is not one of " + names);
}

bool Workload::is_serial() const {
  return call == Call::kUpdate && cipher->mode == Mode::kCbc && encrypts();
}

bool Workload::is_too_slow() const {
  return is_serial() && cipher->is_des() && size > kLongestSerialDes;
}

std::string Workload::label() const {
  std::string text = std::string(cipher->name) + " " + std::string(name_of(direction)) + ", ";
  if (call == Call::kMessageList) {
    text += std::to_string(messages) + " messages of ";
  } else if (call == Call::kPaddedMessage) {
    text += "padded message of ";
  }
  text += call == Call::kNewContext ? "new context" : size_text(size);
  if (memory != Memory::kOrdinary) {
    text += ", " + std::string(name_of(memory));
  }
  if (misaligned) {
    text += ", misaligned";
  }
  if (callers > 1) {
    text += ", " + std::to_string(callers) + " callers";
  }
  return text;
}

std::string_view name_of(Direction direction) {
  return direction == Direction::kEncrypt ? "encrypt" : "decrypt";
}

std::string_view name_of(Memory memory) {
  constexpr std::array kNames{"ordinary", "pinned", "device", "pinned-to-device"};
  return kNames.at(static_cast<std::size_t>(memory));
}

std::string_view name_of(Call call) {
  constexpr std::array kNames{"update", "message-list", "new-context", "padded-message"};
  return kNames.at(static_cast<std::size_t>(call));
}

std::string size_text(std::size_t bytes) {
  constexpr std::array kUnits{" B", " KiB", " MiB", " GiB"};
  std::size_t unit = 0;
  for (; unit + 1 < kUnits.size() && bytes != 0 && bytes % kKiB == 0; ++unit) {
    bytes /= kKiB;
  }
  return std::to_string(bytes) + kUnits.at(unit);
}

}  // namespace gpucrypt::cli::bench
