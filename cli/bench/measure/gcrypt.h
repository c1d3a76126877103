#pragma once

#include <memory>

#include "cli/bench/measure/implementation.h"

namespace gpucrypt::cli::bench {

// libgcrypt as a peer for single updates of 3DES and AES. Null where it isn't installed.
std::unique_ptr<Implementation> load_gcrypt();

}  // namespace gpucrypt::cli::bench
