// The threads that help callers with large updates. They start when first wanted, and sleep when
// idle. Callers and helpers together stay within the thread count.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "provider/dispatch/threads.h"

namespace gpucrypt {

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

    // This caller's fair share of the workers.
    unsigned helpers() const { return helpers_; }

   private:
    CancellationDeferred cancellation_deferred_;
    Workers& workers_;
    unsigned helpers_;
  };

  explicit Workers(unsigned threads) : threads_(threads) {}

  // Leads the task on this thread while up to `helpers` workers help. Returns once all have left.
  void run(Task& task, unsigned helpers);
  // Whether a helper should leave its task, because more callers have come.
  bool crowded() const { return callers_ + helping_ > threads_; }

  // Other processes may have the cores that we count as ours. Then helpers arrive late or stall, so
  // after each task that they did not speed up, twice as many go without them.
  bool is_backing_off();
  void note_outcome(bool helpers_paid);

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
  std::atomic<int> back_off_{0};
  std::atomic<int> tasks_to_skip_{0};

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
