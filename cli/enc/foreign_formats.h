// Recognizes the encrypted files of other tools by their first bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpucrypt::cli {

inline constexpr std::size_t kSignatureSize = 16;

struct ForeignFormat {
  std::string_view name;
  std::string_view tool;
  bool is_certain;  // If not, a headerless ciphertext may start in the same way by chance.

  // "is an age file, which age --decrypt opens".
  [[nodiscard]] std::string describe() const;
};

// `start` is a file's first kSignatureSize bytes, or all of a shorter one.
std::optional<ForeignFormat> recognize_foreign_format(std::string_view start);

}  // namespace gpucrypt::cli
