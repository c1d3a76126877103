#include "provider/engine/threads.h"

#include <sys/resource.h>
#include <unistd.h>

namespace gpucrypt {

const Scheduling& Scheduling::of_this_thread() {
  using Clock = std::chrono::steady_clock;
  constinit thread_local Scheduling scheduling{};
  constinit thread_local Clock::time_point fresh_until{};
  if (const auto now = Clock::now(); now >= fresh_until) {
    fresh_until = now + std::chrono::milliseconds(100);
    // On Linux each of these is the thread's own. A failure leaves a set empty.
    scheduling = {getpriority(PRIO_PROCESS, 0), sched_getscheduler(0), {}};
    cpu_set_t main_threads{};
    sched_getaffinity(0, sizeof(cpus), &scheduling.cpus);
    sched_getaffinity(getpid(), sizeof(cpus), &main_threads);
    CPU_OR(&scheduling.cpus, &scheduling.cpus, &main_threads);
  }
  return scheduling;
}

// A machine with more CPUs than a cpu_set_t holds leaves it empty.
long Scheduling::cores() const {
  return CPU_COUNT(&cpus) != 0 ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
}

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

CancellationDeferred::CancellationDeferred() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_);
}

CancellationDeferred::~CancellationDeferred() { pthread_setcancelstate(previous_, nullptr); }

}  // namespace gpucrypt
