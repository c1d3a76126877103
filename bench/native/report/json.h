#pragma once

#include <string>

#include "bench/native/measure/results.h"

namespace gpucrypt::cli::bench {

std::string to_json(const Results& results);

}  // namespace gpucrypt::cli::bench
