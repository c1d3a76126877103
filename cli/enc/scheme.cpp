#include "cli/enc/scheme.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>

#include <algorithm>
#include <array>

#include "cli/common/text.h"
#include "cli/enc/password.h"

namespace gpucrypt::cli {
namespace {

constexpr std::string_view kMagic = "Salted__";
constexpr std::string_view kMagicInBase64 = "U2FsdGVk";

// As in openssl enc, short text is filled up with zeros and long text is cut.
Secret parse_hex(const std::string& flag, ConstBytes text, std::size_t size,
                 const std::string& advice = "") {
  Secret bytes(size);
  for (std::size_t i = 0; i < std::min(text.size(), 2 * size); ++i) {
    const int digit = OPENSSL_hexchar2int(text[i]);
    if (digit < 0) {
      throw UsageError(flag + " takes hex digits, and character " + std::to_string(i + 1) +
                       " is not one");
    }
    bytes[i / 2] |= static_cast<unsigned char>(i % 2 == 0 ? digit << 4 : digit);
  }
  if (text.size() != 2 * size) {
    warn(flag + " has " + count_of(text.size(), "hex digit") + ", not " + std::to_string(2 * size) +
         (text.size() < 2 * size ? ": too short, so it is padded with zeros"
                                 : ": too long, so the rest is ignored") +
         advice);
  }
  return bytes;
}

Cipher fetch_cipher(const Module& module, const std::string& name) {
  if ((name == "des-ecb" || name == "des-cbc") && !module.offers(name)) {
    throw Error("single DES is switched off, as in OpenSSL; -provider legacy allows it");
  }
  return module.fetch(name);
}

std::size_t choose_salt_length(const CipherOptions& options) {
  const std::size_t asked = options.salt_length.value_or(kDefaultSaltLength);
  const std::size_t length = options.pbkdf2 ? std::min(asked, kLongestSalt) : kDefaultSaltLength;
  if (length != asked) {
    warn(options.pbkdf2 ? "-saltlen stops at 16" : "-saltlen counts only with -pbkdf2");
  }
  return length;
}

OSSL_PARAM octets(const char* name, const Secret& bytes) {
  static unsigned char nothing = 0;  // OpenSSL takes a null pointer for a missing parameter.
  auto* data = bytes.empty() ? &nothing : const_cast<unsigned char*>(bytes.data());
  return OSSL_PARAM_construct_octet_string(name, data, bytes.size());
}

// Fills `keys`, whose key and IV have their sizes already.
bool derive_with_pbkdf2(OSSL_LIB_CTX* library, const Derivation& derivation, int iterations,
                        Keys& keys) {
  const Owner<EVP_KDF, EVP_KDF_free> kdf(EVP_KDF_fetch(library, OSSL_KDF_NAME_PBKDF2, nullptr));
  const Owner<EVP_KDF_CTX, EVP_KDF_CTX_free> context(EVP_KDF_CTX_new(kdf.get()));
  std::string digest = derivation.digest;
  int no_lower_bounds = 1;
  const std::array parameters = {
      octets(OSSL_KDF_PARAM_PASSWORD, derivation.password),
      OSSL_PARAM_construct_int(OSSL_KDF_PARAM_PKCS5, &no_lower_bounds),
      octets(OSSL_KDF_PARAM_SALT, keys.salt),
      OSSL_PARAM_construct_int(OSSL_KDF_PARAM_ITER, &iterations),
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_end()};
  Secret both(keys.key.size() + keys.iv.size());
  if (!context || EVP_KDF_derive(context.get(), both.data(), both.size(), parameters.data()) != 1) {
    return false;
  }
  std::ranges::copy(ConstBytes(both).first(keys.key.size()), keys.key.begin());
  std::ranges::copy(ConstBytes(both).last(keys.iv.size()), keys.iv.begin());
  return true;
}

bool derive_with_one_hash(OSSL_LIB_CTX* library, const Derivation& derivation,
                          const EVP_CIPHER* cipher, Keys& keys) {
  const Digest digest(EVP_MD_fetch(library, derivation.digest.c_str(), nullptr));
  const Secret& password = derivation.password;
  const unsigned char nothing = 0;  // With a null password, OpenSSL would derive nothing.
  return digest &&
         EVP_BytesToKey(cipher, digest.get(), keys.salt.empty() ? nullptr : keys.salt.data(),
                        password.empty() ? &nothing : password.data(),
                        static_cast<int>(password.size()), 1, keys.key.data(), keys.iv.data()) > 0;
}

std::string explain_missing_header(std::string_view start, bool base64) {
  if (start.empty()) {
    return " is empty";
  }
  if (start.starts_with(kMagic) || kMagic.starts_with(start)) {
    return " is truncated: it ends inside its header";
  }
  if (!base64 &&
      (start.find(kMagicInBase64) != std::string_view::npos || start.starts_with("-----"))) {
    return " is base64; add -a";
  }
  return " doesn't start with \"Salted__\" (bad magic number): it was made with -nosalt, -S or -K, "
         "or not by openssl enc";
}

}  // namespace

Scheme::Scheme(const Module& module, const CipherOptions& options, Direction direction,
               const std::string& role)
    : module_(module),
      options_(options),
      cipher_(fetch_cipher(module, options.cipher)),
      salt_length_(choose_salt_length(options)) {
  parse_fixed_values();
  const std::string digest = options.digest.value_or("sha256");
  if (options.digest) {
    check_digest(digest);
  }
  const bool encrypting = direction == Direction::kEncrypt;
  const std::string prompt =
      std::string("enter ") + EVP_CIPHER_get0_name(cipher()) + " " + role + " password:";
  if (std::optional<Secret> password = obtain_password(options, prompt, encrypting)) {
    derivation_ = {std::move(*password), digest,
                   options.pbkdf2 ? std::optional(options.iterations) : std::nullopt};
    if (encrypting && !options.pbkdf2) {
      warn("deprecated key derivation: without -pbkdf2 or -iter, passwords are quick to guess");
    }
  } else if (!fixed_iv_ && EVP_CIPHER_get_iv_length(cipher()) != 0) {
    throw UsageError("-K needs -iv with " + options.cipher + ", or a password to derive one from");
  }
}

void Scheme::parse_fixed_values() {
  const auto key_length = static_cast<std::size_t>(EVP_CIPHER_get_key_length(cipher()));
  const auto iv_length = static_cast<std::size_t>(EVP_CIPHER_get_iv_length(cipher()));
  if (options_.key_hex) {
    const bool meant_two_keys =
        options_.cipher.starts_with("des-ede3") && options_.key_hex->size() == 32;
    const std::string two_key_cipher = iv_length == 0 ? "-des-ede-ecb" : "-des-ede-cbc";
    fixed_key_ = parse_hex("-K", *options_.key_hex, key_length,
                           meant_two_keys ? "; for two-key 3DES, use " + two_key_cipher : "");
  }
  if (options_.iv_hex && iv_length == 0) {
    warn("-iv is not used by " + options_.cipher);
  } else if (options_.iv_hex) {
    fixed_iv_ = parse_hex("-iv", *options_.iv_hex, iv_length);
  }
  if (options_.salt_hex && options_.salted) {
    fixed_salt_ = parse_hex("-S", *options_.salt_hex, salt_length_);
  }
}

void Scheme::check_digest(const std::string& name) {
  const auto fetch = [&] { return Digest(EVP_MD_fetch(module_.context(), name.c_str(), nullptr)); };
  if (options_.legacy && !fetch()) {
    legacy_digests_.reset(OSSL_PROVIDER_load(module_.context(), "legacy"));
  }
  const Digest digest = fetch();
  take_openssl_errors();
  if (!digest || EVP_MD_get_size(digest.get()) <= 0) {
    throw UsageError("-md takes a digest such as sha256 or md5, not " + quote(name));
  }
}

std::size_t Scheme::block_size() const {
  return static_cast<std::size_t>(EVP_CIPHER_get_block_size(cipher()));
}

Keys Scheme::new_keys() const {
  return keys_for(stores_salt() ? random_bytes(salt_length_) : fixed_salt_.value_or(Secret()));
}

std::string Scheme::header_for(const Keys& keys) const {
  return stores_salt() ? std::string(kMagic).append(as_text(keys.salt)) : "";
}

Secret Scheme::read_header(Input& input) const {
  const std::string& label = input.file().label();
  const std::size_t header_size = kMagic.size() + salt_length_;
  const std::string_view start = as_text(input.peek(header_size));
  if (start.size() < header_size || !start.starts_with(kMagic)) {
    if (stores_salt()) {
      throw BadData(label + explain_missing_header(start, options_.base64));
    }
    if (!options_.base64 && start.starts_with(kMagicInBase64)) {
      throw BadData(label + " is base64; add -a");
    }
    return fixed_salt_.value_or(Secret());
  }

  // Ciphertext doesn't spell "Salted__" by chance, so this is a header whatever the options say.
  // Up to version 1.1.1, OpenSSL wrote one even with -S.
  Secret salt = make_secret(start.substr(kMagic.size()));
  if (!derivation_) {
    warn("skipping the \"Salted__\" header of " + label + ", as -K needs no salt");
  } else if (!options_.salted) {
    throw BadData(label + " carries a salt; leave out -nosalt");
  } else if (fixed_salt_ && *fixed_salt_ != salt) {
    throw BadData(label + " carries another salt, " + to_hex(salt) + "; leave out -S");
  }
  input.skip(header_size);
  return salt;
}

Keys Scheme::keys_for(const Secret& salt, const std::optional<Derivation>& derivation) const {
  Keys keys = {derivation ? salt : Secret(),
               Secret(static_cast<std::size_t>(EVP_CIPHER_get_key_length(cipher()))),
               Secret(static_cast<std::size_t>(EVP_CIPHER_get_iv_length(cipher())))};
  if (derivation) {
    const std::optional<int> iterations = derivation->pbkdf2_iterations;
    if (!(iterations ? derive_with_pbkdf2(module_.context(), *derivation, *iterations, keys)
                     : derive_with_one_hash(module_.context(), *derivation, cipher(), keys))) {
      throw_openssl_error("can't derive a key with " + quote(derivation->digest));
    }
  }
  keys.key = fixed_key_.value_or(keys.key);
  keys.iv = fixed_iv_.value_or(keys.iv);
  return keys;
}

CipherContext Scheme::make_context(const Secret& key, ConstBytes iv, Direction direction) const {
  CipherContext context(EVP_CIPHER_CTX_new());
  const bool has_iv = EVP_CIPHER_get_iv_length(cipher()) != 0;
  if (!context ||
      EVP_CipherInit_ex2(context.get(), cipher(), key.data(), has_iv ? iv.data() : nullptr,
                         direction == Direction::kEncrypt ? 1 : 0, nullptr) != 1) {
    throw_openssl_error("can't start " + options_.cipher);
  }
  return context;
}

}  // namespace gpucrypt::cli
