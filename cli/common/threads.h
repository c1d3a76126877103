#pragma once

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

namespace gpucrypt::cli {

// The cores that this thread may run on.
inline std::size_t allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? static_cast<std::size_t>(CPU_COUNT(&allowed))
             : std::max(std::thread::hardware_concurrency(), 1U);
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
