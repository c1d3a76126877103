#pragma once

#include <span>

namespace gpucrypt::cli {

// `gpucrypt rekey`. `args` are the words after it, and the result is the exit status.
int rekey_command(std::span<char* const> args);

}  // namespace gpucrypt::cli
