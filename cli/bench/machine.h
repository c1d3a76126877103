#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cli/bench/measure/lab.h"
#include "cli/bench/settings.h"

namespace gpucrypt::cli::bench {

// What a reader needs to know to compare these figures with others. Starts CUDA, if it is wanted.
std::vector<std::pair<std::string, std::string>> describe_machine(Lab& lab,
                                                                  const Settings& settings);

}  // namespace gpucrypt::cli::bench
