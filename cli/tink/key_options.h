#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/common/arguments.h"
#include "cli/tink/keyset.h"

namespace gpucrypt::cli::tink {

inline constexpr std::string_view kKeyOptionsHelp =
    R"(  --key KEYFILE              a keyset from gpucrypt keygen or Tink, or 32 raw bytes
  --key-command COMMAND      a shell command that prints the key, in place of --key
  --associated-data TEXT     not stored, but needed to decrypt; empty by default
  --associated-data-hex HEX  the same, for any bytes
)";

struct KeyOptions {
  std::optional<std::string> file;
  std::optional<std::string> command;
  std::string associated_data;

  // Returns false if the current word is none of these flags.
  bool take(Arguments& words);
  // The same, for --key and --key-command alone.
  bool take_source(Arguments& words);

  // Reads the file, or runs the command. Throws UsageError if there is neither.
  [[nodiscard]] KeyFile fetch() const;
};

}  // namespace gpucrypt::cli::tink
