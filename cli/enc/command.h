#pragma once

#include <span>

namespace gpucrypt::cli {

// `gpucrypt enc`. `args` are the words after it, and the result is the exit status.
int enc_command(std::span<char* const> args);

}  // namespace gpucrypt::cli
