#pragma once

#include <optional>
#include <string>

#include "cli/common/secret.h"
#include "cli/enc/cipher_options.h"

namespace gpucrypt::cli {

// The password that `openssl enc` would use with these options, quirks included, or none where a
// key stands alone. With neither, it asks on the terminal, and twice if `confirm`.
std::optional<Secret> obtain_password(const CipherOptions& options, const std::string& prompt,
                                      bool confirm);

}  // namespace gpucrypt::cli
