#pragma once

#include <cstddef>
#include <span>

#include "cli/bench/measure/lab.h"
#include "cli/bench/measure/results.h"

namespace gpucrypt::cli::bench {

struct Effort {
  double seconds;  // for each contender; calls too long to fit make it more
  std::size_t most_samples = 5;
  std::size_t least_samples = 3;
  bool energy = false;
};

// Times the contenders in turns, and checks their output. Stock comes first. A contender that
// fails gets an error in its figure, and the others carry on.
Row measure(Lab& lab, const Workload& work, std::span<const Contender> contenders,
            const Effort& effort);

}  // namespace gpucrypt::cli::bench
