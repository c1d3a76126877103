// The threads that help callers with large updates. They start when first wanted, and sleep when
// idle. Callers and helpers together stay within the thread count.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "provider/engine/threads.h"

namespace gpucrypt {

// How busy the process is.
struct Load {
  unsigned threads;  // the most that may be at work
  unsigned callers;  // lately at once, this one included
  bool helpers_rest;

  unsigned busy_threads() const { return std::min(callers, threads); }
  // One caller's fair share.
  unsigned free_helpers() const { return std::max(threads / callers, 1U) - 1; }
};

class Workers {
 public:
  class Task {
   public:
    virtual void help() noexcept = 0;
    virtual void lead() noexcept = 0;

   protected:
    ~Task() = default;
  };

  // Counts a calling thread as busy.
  class Seat {
   public:
    explicit Seat(Workers& workers);
    ~Seat() { workers_.callers_.fetch_sub(1, std::memory_order_relaxed); }
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;

    const Load& load() const { return load_; }

   private:
    CancellationDeferred cancellation_deferred_;
    Workers& workers_;
    Load load_;
  };

  explicit Workers(unsigned threads) : threads_(threads) {}

  // Leads the task on this thread while up to `helpers` workers help. Returns once all have left.
  void run(Task& task, unsigned helpers);
  // Calls step(i), which must not throw, for each i below `count`. Each takes tens of microseconds.
  void share_out(size_t count, const std::function<void(size_t)>& step);
  // Whether a helper should leave its task, because more callers have come.
  bool crowded() const { return callers_ + helping_ > threads_; }

  // Other processes may have the cores that we count as ours. Then helpers arrive late or stall.
  // Once they have lost more time than they lately gained, they rest for many times that loss.
  void note_gain(std::chrono::nanoseconds gain);

 private:
  using Clock = std::chrono::steady_clock;

  struct Offer {
    Task& task;
    unsigned wanted;
    std::atomic<unsigned> present{0};
    Offer* next = nullptr;
  };

  void serve();
  Offer& take_offer(std::unique_lock<std::mutex>& lock);
  void recruit(std::unique_lock<std::mutex>& lock, unsigned most);
  void withdraw(Offer& offer);

  const unsigned threads_;
  std::atomic<unsigned> callers_{0};
  std::atomic<unsigned> helping_{0};
  std::atomic<unsigned> recent_callers_{0};
  std::atomic<Clock::time_point> recent_until_{};
  std::atomic<Clock::duration> savings_{};
  std::atomic<Clock::time_point> rest_until_{};

  std::mutex mutex_;
  std::condition_variable work_offered_;
  std::condition_variable helper_left_;
  Offer* offers_ = nullptr;
  std::atomic<unsigned> wanted_{0};  // over all offers; written under the mutex
  unsigned started_ = 0;
  unsigned looking_ = 0;  // awake or on their way, and without a task
  unsigned asleep_ = 0;
  unsigned wake_ups_ = 0;
};

}  // namespace gpucrypt
