#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "cli/enc/cipher_options.h"

namespace gpucrypt::cli {

// The command line of `gpucrypt rekey`.
struct RekeyRequest {
  CipherOptions from;
  CipherOptions to;
  std::vector<std::filesystem::path> sources;
  std::filesystem::path output;  // Empty with `replace`.
  std::optional<std::filesystem::path> file_list;
  std::optional<std::filesystem::path> checksum_list;
  char name_separator = '\n';
  bool replace = false;
  bool remove_originals = false;
  bool overwrite = false;
  bool verbose = false;
  std::optional<std::size_t> jobs;
};

// Throws UsageError, or returns nothing once it has printed the help.
std::optional<RekeyRequest> parse_rekey_request(std::span<char* const> args);

}  // namespace gpucrypt::cli
