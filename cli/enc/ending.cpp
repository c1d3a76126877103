#include "cli/enc/ending.h"

#include <algorithm>
#include <vector>

#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

struct Guess {
  std::string advice;
  Derivation derivation;
};

// What else might have been meant, the likeliest first.
std::vector<Guess> guesses_near(const Derivation& tried, std::size_t salt_length) {
  std::vector<Guess> guesses;
  const auto add_password = [&](const std::string& advice, std::string_view password) {
    guesses.push_back({advice, {make_secret(password), tried.digest, tried.pbkdf2_iterations}});
  };
  const auto add_method = [&](const std::string& advice, const std::string& digest,
                              std::optional<int> iterations) {
    const bool salt_fits = iterations || salt_length == 0 || salt_length == kDefaultSaltLength;
    if (salt_fits &&
        (digest != lower_case(tried.digest) || iterations != tried.pbkdf2_iterations)) {
      guesses.push_back({advice, {tried.password, digest, iterations}});
    }
  };
  const std::string_view password = as_text(tried.password);
  const std::string_view unmarked =
      password.substr(password.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (trim(unmarked) != password) {
    add_password("that left out of the password", trim(unmarked));
  }
  const std::string unless_pbkdf2 = tried.pbkdf2_iterations ? " and neither -pbkdf2 nor -iter" : "";
  add_method("-md md5" + unless_pbkdf2, "md5", std::nullopt);
  add_method("-md sha256" + unless_pbkdf2, "sha256", std::nullopt);
  add_method(tried.pbkdf2_iterations ? "-md sha256 -iter 10000" : "-pbkdf2 -md sha256", "sha256",
             kDefaultIterations);
  return guesses;
}

std::string describe_invisible_characters(std::string_view password) {
  std::string text;
  if (password.starts_with(kByteOrderMark) || looks_like_utf16(password)) {
    text += "\n  The password starts with a byte order mark (BOM), which counts as part of it.";
  }
  if (password.find('\r') != std::string_view::npos) {
    text += "\n  The password holds a carriage return, which counts as part of it.";
  } else if (trim(password) != password) {
    text += "\n  The password starts or ends with white space, which counts as part of it.";
  }
  return text;
}

std::string explain_password(const Scheme& scheme, const Derivation& tried, const Keys& keys,
                             const Ending& ending) {
  std::string text = "wrong password, cipher or options, or a damaged or truncated file";
  if (!scheme.options().digest && !tried.pbkdf2_iterations) {
    text += " (files from OpenSSL 1.0 need -md md5)";
  }
  text += describe_invisible_characters(as_text(tried.password));
  for (const auto& [advice, derivation] : guesses_near(tried, keys.salt.size())) {
    if (ends_well(scheme, scheme.keys_for(keys.salt, derivation), ending)) {
      return text.append("\n  With ").append(advice).append(", the padding is valid: try that.");
    }
  }
  return text;
}

std::string explain(const Scheme& scheme, const Keys& keys, const Ending& ending) {
  if (ending.length == 0) {
    return "there is no ciphertext; the file is empty or truncated";
  }
  if (ending.length % scheme.block_size() != 0) {
    return "the ciphertext's " + count_of(ending.length, "byte") + " are not whole blocks of " +
           std::to_string(scheme.block_size()) +
           "; the file is truncated, or was made with another cipher, -saltlen or -a";
  }
  const std::optional<Derivation>& derivation = scheme.derivation();
  if (!derivation || scheme.options().key_hex) {
    return "wrong key or cipher, a damaged or truncated file, or one made with -nopad";
  }
  return explain_password(scheme, *derivation, keys, ending);
}

}  // namespace

Ending Ending::of(const Piece& last_piece) {
  Ending ending = {.length = last_piece.offset + last_piece.size};
  const std::size_t own = std::min(last_piece.size, ending.tail.size());
  const std::size_t earlier = std::min(kLargestBlock, ending.tail.size() - own);
  const auto start = std::ranges::copy_backward(last_piece.bytes().last(own), ending.tail.end());
  std::ranges::copy_backward(std::span(last_piece.preceding).last(earlier), start.out);
  return ending;
}

bool ends_well(const Scheme& scheme, const Keys& keys, const Ending& ending) {
  const std::size_t block = scheme.block_size();
  if (block == 1 || !scheme.options().padded) {
    return ending.length % block == 0;
  }
  if (ending.length == 0 || ending.length % block != 0) {
    return false;
  }
  const ConstBytes two_blocks = ConstBytes(ending.tail).last(2 * block);
  const ConstBytes iv = ending.length == block ? ConstBytes(keys.iv) : two_blocks.first(block);
  const CipherContext context = scheme.make_context(keys.key, iv, Direction::kDecrypt);
  EVP_CIPHER_CTX_set_padding(context.get(), 0);
  Secret plain(2 * block);
  int length = 0;
  if (EVP_CipherUpdate(context.get(), plain.data(), &length, two_blocks.last(block).data(),
                       static_cast<int>(block)) != 1) {
    throw_openssl_error(scheme.options().cipher + " failed");
  }
  const std::size_t padding = plain[block - 1];
  return padding != 0 && padding <= block &&
         std::ranges::all_of(ConstBytes(plain).subspan(block - padding, padding),
                             [&](unsigned char byte) { return byte == padding; });
}

BadEnding::BadEnding(const Scheme& scheme, const Keys& keys, const Ending& ending,
                     const std::string& label)
    : BadData(label + ": bad decrypt: " + explain(scheme, keys, ending)) {}

}  // namespace gpucrypt::cli
