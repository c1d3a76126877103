// How many threads a job may have, and from which pool. Callers and their helpers together stay
// within the cores, or within the option `threads`.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>

#include "provider/engine/thread_pool.h"
#include "provider/engine/threads.h"

namespace gpucrypt {

// How busy the process is.
struct Load {
  unsigned threads;       // the most that may be at work
  unsigned callers;       // lately at once, this one included
  bool helpers_left_out;  // see Workers::note_gain()

  unsigned busy_threads() const { return std::min(callers, threads); }
  // One caller's fair share.
  unsigned free_helpers() const { return std::max(threads / callers, 1U) - 1; }
};

class Workers {
 public:
  // Counts a calling thread as busy for as long as it lasts.
  class Caller {
   public:
    explicit Caller(Workers& workers);
    ~Caller() { workers_.callers_.fetch_sub(1, std::memory_order_relaxed); }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;

    const Load& load() const { return load_; }

   private:
    CancellationDeferred cancellation_deferred_;
    Workers& workers_;
    Load load_;
  };

  using Steps = std::function<void(size_t begin, size_t end)>;

  // 0 threads for as many as there are cores.
  explicit Workers(unsigned threads) : threads_option_(threads) {}

  // Leads the task on this thread while up to `helpers` workers help. Returns once all have left.
  void run(Task& task, unsigned helpers);
  // Covers 0 to `count` in ranges of at most `step`, each of which takes tens of microseconds.
  void share_out(size_t count, size_t step, unsigned most_helpers, const Steps& steps);
  // Whether a helper should leave its task, because more callers have come.
  bool crowded() const { return callers_ + helping_ > most_threads_; }

  // Other processes may have the cores that we count as ours, and then helpers arrive late or
  // stall. Once they have lost more time than they lately gained, they are left out of short jobs
  // for 32 times as long as the delay.
  void note_gain(std::chrono::nanoseconds gain);

 private:
  using Clock = std::chrono::steady_clock;

  // A thread inherits its starter's priority, and can't raise it. So callers that are scheduled
  // differently get different workers.
  struct Group {
    Scheduling scheduling;
    unsigned threads;
    ThreadPool pool;
    Group* next;
  };

  Group& callers_group();

  const unsigned threads_option_;
  std::atomic<Group*> groups_{nullptr};
  std::atomic<unsigned> most_threads_{1};  // of any group
  std::atomic<unsigned> callers_{0};
  std::atomic<unsigned> helping_{0};
  std::atomic<unsigned> recent_callers_{0};
  std::atomic<Clock::time_point> recent_until_{};
  std::atomic<Clock::duration> savings_{};
  std::atomic<Clock::time_point> left_out_until_{};
};

}  // namespace gpucrypt
