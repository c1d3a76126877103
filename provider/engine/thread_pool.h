// Worker threads that start when they are wanted, and end soon after they fall idle.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace gpucrypt {

// Work that the calling thread leads and that others may join, each taking what is left.
class Task {
 public:
  virtual void lead() noexcept = 0;
  virtual void help() noexcept = 0;

 protected:
  ~Task() = default;
};

// Never destroyed, since its threads are detached.
class ThreadPool {
 public:
  // `helping` counts the workers that are in a task.
  ThreadPool(unsigned most_workers, std::atomic<unsigned>& helping)
      : most_workers_(most_workers), helping_(helping) {}

  // Leads the task on this thread while up to `helpers` workers help. Returns once all have left.
  void run(Task& task, unsigned helpers);

 private:
  struct Offer {
    Task& task;
    unsigned wanted;
    std::atomic<unsigned> present{0};
    Offer* next = nullptr;
  };

  void serve();
  Offer* take_offer(std::unique_lock<std::mutex>& lock);
  void recruit(std::unique_lock<std::mutex>& lock, unsigned most);
  void withdraw(Offer& offer);

  const unsigned most_workers_;
  std::atomic<unsigned>& helping_;

  std::mutex mutex_;
  std::condition_variable work_offered_;
  std::condition_variable helper_left_;
  Offer* offers_ = nullptr;
  std::atomic<unsigned> wanted_{0};  // over all offers; written under the mutex
  // A worker is looking, asleep or in a task:
  //
  //   start --> looking <--> in a task
  //               ^ |
  //      wake-up  | v  no offer
  //              asleep --> end, after kLongestSleep
  unsigned started_ = 0;
  unsigned looking_ = 0;
  unsigned asleep_ = 0;
  unsigned wake_ups_ = 0;  // sent to sleepers, who already count as looking
};

}  // namespace gpucrypt
