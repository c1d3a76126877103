#include "cli/enc/cipher_options.h"

#include <algorithm>
#include <array>
#include <climits>

#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

struct CipherName {
  std::string_view name;
  std::string_view alias;
};

constexpr auto kCiphers = std::to_array<CipherName>({
    {"aes-128-ecb", ""},
    {"aes-128-cbc", "aes128"},
    {"aes-128-ctr", ""},
    {"aes-192-ecb", ""},
    {"aes-192-cbc", "aes192"},
    {"aes-192-ctr", ""},
    {"aes-256-ecb", ""},
    {"aes-256-cbc", "aes256"},
    {"aes-256-ctr", ""},
    {"des-ede3-ecb", "des-ede3"},
    {"des-ede3-cbc", "des3"},
    {"des-ede-ecb", "des-ede"},
    {"des-ede-cbc", ""},
    {"des-ecb", ""},
    {"des-cbc", "des"},
});

constexpr auto kRefusedFlags = std::to_array<std::string_view>(
    {"z", "debug", "engine", "rand", "writerand", "propquery", "provider-path", "provparam",
     "skeyopt", "skeymgmt", "skeyuri", "storepass"});

Secret take_secret(Arguments& words) {
  const std::string_view text = words.value();
  Secret secret = make_secret(text);
  OPENSSL_cleanse(const_cast<char*>(text.data()), text.size());
  return secret;
}

bool take_key_flag(Arguments& words, CipherOptions& options) {
  if (words.is("pass")) {
    options.password_source = take_secret(words);
  } else if (words.is("k")) {
    options.password = take_secret(words);
    options.password_file.reset();
  } else if (words.is("kfile")) {
    options.password_file = words.value();
    options.password.reset();
  } else if (words.is("K")) {
    options.key_hex = take_secret(words);
  } else if (words.is("iv")) {
    options.iv_hex = take_secret(words);
  } else {
    return false;
  }
  return true;
}

bool take_derivation_flag(Arguments& words, CipherOptions& options) {
  if (words.is("md")) {
    options.digest = words.value();
  } else if (words.is("pbkdf2")) {
    options.pbkdf2 = true;
  } else if (words.is("iter")) {
    options.iterations = static_cast<int>(words.number(1, INT_MAX));
    options.pbkdf2 = true;
  } else if (words.is("S")) {
    options.salt_hex = make_secret(words.value());
  } else if (words.is("saltlen")) {
    options.salt_length = words.number(1, INT_MAX);
  } else if (words.is("salt") || words.is("nosalt")) {
    options.salted = words.is("salt");
  } else {
    return false;
  }
  return true;
}

bool take_format_flag(Arguments& words, CipherOptions& options) {
  if (words.is("nopad")) {
    options.padded = false;
  } else if (words.is("a") || words.is("base64")) {
    options.base64 = true;
  } else if (words.is("A")) {
    options.one_line = true;
  } else {
    return false;
  }
  return true;
}

void take_provider(std::string_view name, CipherOptions& options) {
  if (name == "legacy") {
    options.legacy = true;
  } else if (name != "default" && name != GPUCRYPT_PROVIDER_NAME) {
    throw UsageError("-provider takes default, legacy or gpucrypt, not " + quote(name));
  }
}

}  // namespace

void CipherOptions::take(Arguments& words) {
  if (words.is_operand()) {
    // Not quoted, since it may be the rest of a password.
    throw UsageError("argument " + std::to_string(words.index() + 1) +
                     " belongs to no option; files follow -in and -out, and text with spaces "
                     "needs quotation marks");
  }
  if (take_key_flag(words, *this) || take_derivation_flag(words, *this) ||
      take_format_flag(words, *this)) {
    return;
  }
  if (words.is("provider")) {
    take_provider(words.value(), *this);
  } else if (std::ranges::find(kRefusedFlags, words.name()) != kRefusedFlags.end()) {
    throw UsageError(quote(words.word()) + " is an option of openssl enc that is not supported");
  } else {
    take_cipher(words.word());
  }
}

void CipherOptions::take_cipher(std::string_view name) {
  std::string wanted = lower_case(name);
  wanted.erase(0, wanted.find_first_not_of('-'));
  const auto* found = std::ranges::find_if(kCiphers, [&](const CipherName& known) {
    return !wanted.empty() && (wanted == known.name || wanted == known.alias);
  });
  if (found == kCiphers.end() && wanted.ends_with("-gcm")) {
    throw UsageError(quote(name) + " is not supported: openssl enc's files have no room for a tag");
  }
  if (found == kCiphers.end()) {
    throw UsageError(quote(name) + " is not a supported option or cipher " +
                     "(gpucrypt enc -list names the ciphers)");
  }
  if (!cipher.empty() && cipher != found->name) {
    throw UsageError("two ciphers are named: " + cipher + " and " + std::string(found->name));
  }
  cipher = found->name;
}

Encoding CipherOptions::encoding() const {
  if (!base64) {
    return Encoding::kBinary;
  }
  return one_line ? Encoding::kBase64OneLine : Encoding::kBase64;
}

std::string list_ciphers() {
  std::string text;
  for (const auto& [name, alias] : kCiphers) {
    text.append("-").append(name).append(alias.empty() ? "" : " -").append(alias).append("\n");
  }
  return text;
}

Module::Options module_options(bool legacy) {
  Module::Options options = {{"ciphers", "all"}};
  if (legacy) {
    options["legacy"] = "yes";
  }
  return options;
}

}  // namespace gpucrypt::cli
