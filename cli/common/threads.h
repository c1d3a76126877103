#pragma once

#include <system_error>
#include <thread>
#include <vector>

#include "provider/engine/cores.h"

namespace gpucrypt::cli {

// Counted once, since it takes several files to find the quota.
inline std::size_t usable_cores() {
  static const std::size_t cores = gpucrypt::usable_cores();
  return cores;
}

// They are joined when this goes.
using Threads = std::vector<std::jthread>;

// Starts work(1) to work(workers - 1); the caller is worker 0. Under a limit on processes it starts
// fewer, so the workers must take their tasks from one queue.
template <typename Work>
Threads start_helpers(std::size_t workers, const Work& work) {
  Threads threads;
  threads.reserve(workers);
  for (std::size_t worker = 1; worker < workers; ++worker) {
    try {
      threads.emplace_back(work, worker);
    } catch (const std::system_error&) {
      break;
    }
  }
  return threads;
}

}  // namespace gpucrypt::cli
