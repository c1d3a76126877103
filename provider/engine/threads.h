// Threads of ours in someone else's process.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

namespace gpucrypt {

// What a thread that this one starts would run with.
struct Scheduling {
  int nice;
  int policy;
  // Those of this thread and of the main one, so that pinning a caller doesn't pin its helpers.
  cpu_set_t cpus;

  // At most a tenth of a second old.
  static const Scheduling& of_this_thread();

  long cores() const;
  bool operator==(const Scheduling& other) const {
    return nice == other.nice && policy == other.policy && CPU_EQUAL(&cpus, &other.cpus);
  }
};

// Threads started meanwhile, ours or the driver's, inherit the mask and so never take a signal that
// was sent to the process. Those that a thread's own fault raises stay open: the program's handler
// may be able to mend it, and blocking one kills the process.
class SignalsBlocked {
 public:
  SignalsBlocked();
  ~SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t previous_{};
};

// Our waits are no place to be cancelled in: other threads would go on using the caller's buffers.
class CancellationDeferred {
 public:
  CancellationDeferred();
  ~CancellationDeferred();
  CancellationDeferred(const CancellationDeferred&) = delete;
  CancellationDeferred& operator=(const CancellationDeferred&) = delete;

 private:
  int previous_ = 0;
};

// Starts a detached thread, if the system allows one.
template <class Body>
bool start_thread(const char* name, Body body) noexcept {
  try {
    const SignalsBlocked blocked;
    std::thread([name, cpus = Scheduling::of_this_thread().cpus, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      sched_setaffinity(0, sizeof(cpus), &cpus);
      body();
    }).detach();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

inline void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Gives up once `longest` has passed, so a real wait must follow.
template <void (*Pause)(), class Condition>
void poll_until(std::chrono::microseconds longest, Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + longest;
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
    Pause();
  }
}

// For locks held for far less time than going to sleep takes.
inline std::unique_lock<std::mutex> lock_eagerly(std::mutex& mutex) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    if (mutex.try_lock()) {
      return {mutex, std::adopt_lock};
    }
    // Each try takes the cache line from the holder, so they grow rarer.
    for (int pause = 0; pause < 4 + attempt; ++pause) {
      relax_cpu();
    }
  }
  return std::unique_lock(mutex);
}

}  // namespace gpucrypt
