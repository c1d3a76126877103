#include "provider/engine/thread_pool.h"

#include <algorithm>
#include <utility>

#include "provider/engine/threads.h"

namespace gpucrypt {
namespace {

using namespace std::chrono_literals;

// About what a sleep and a wake-up cost, so spinning for it at most doubles the price.
constexpr auto kSpinTime = 50us;
// A program can't end by pthread_exit(), or enter a user namespace, while a thread of ours lives.
// Starting them again after this long costs a thousandth of the pause.
constexpr auto kLongestSleep = 100ms;

}  // namespace

void ThreadPool::run(Task& task, unsigned helpers) {
  Offer offer{task, helpers};
  auto lock = lock_eagerly(mutex_);
  offer.next = std::exchange(offers_, &offer);
  wanted_ += helpers;
  // Waking a thread costs the waker too, so the caller wakes one and leaves it the rest.
  recruit(lock, 1);

  task.lead();

  withdraw(offer);
  poll_until<relax_cpu>(kSpinTime, [&] { return offer.present == 0; });
  if (offer.present != 0) {
    lock.lock();
    helper_left_.wait(lock, [&] { return offer.present == 0; });
  }
}

void ThreadPool::withdraw(Offer& offer) {
  const auto lock = lock_eagerly(mutex_);
  wanted_ -= offer.wanted;
  Offer** link = &offers_;
  while (*link != &offer) {
    link = &(*link)->next;
  }
  *link = offer.next;
}

// Releases the lock.
void ThreadPool::recruit(std::unique_lock<std::mutex>& lock, unsigned most) {
  const unsigned missing = std::min(most, wanted_ - std::min(wanted_.load(), looking_));
  const unsigned to_wake = std::min(missing, asleep_);
  const unsigned to_start = std::min(missing - to_wake, most_workers_ - started_);
  asleep_ -= to_wake;
  wake_ups_ += to_wake;
  started_ += to_start;
  looking_ += to_wake + to_start;
  lock.unlock();
  for (unsigned i = 0; i < to_wake; ++i) {
    work_offered_.notify_one();
  }
  for (unsigned i = 0; i < to_start; ++i) {
    if (!start_thread("gpucrypt-work", [this] { serve(); })) {
      const std::lock_guard relock(mutex_);
      --started_;
      --looking_;
    }
  }
}

void ThreadPool::serve() {
  for (;;) {
    poll_until<relax_cpu>(kSpinTime, [&] { return wanted_ != 0; });
    auto lock = lock_eagerly(mutex_);
    Offer* offer = take_offer(lock);
    if (offer == nullptr) {
      return;
    }
    recruit(lock, 3);
    offer->task.help();
    --helping_;
    lock = lock_eagerly(mutex_);
    ++looking_;
    // The offer may be gone as soon as nobody is present.
    if (--offer->present == 0) {
      helper_left_.notify_all();
    }
  }
}

// Null if none came in time, and this worker must end.
ThreadPool::Offer* ThreadPool::take_offer(std::unique_lock<std::mutex>& lock) {
  while (wanted_ == 0) {
    --looking_;
    ++asleep_;
    if (!work_offered_.wait_for(lock, kLongestSleep, [&] { return wake_ups_ != 0; })) {
      --asleep_;
      --started_;
      return nullptr;
    }
    --wake_ups_;
  }
  Offer* offer = offers_;
  while (offer->wanted == 0) {
    offer = offer->next;
  }
  --offer->wanted;
  --wanted_;
  --looking_;
  ++offer->present;
  ++helping_;
  return offer;
}

}  // namespace gpucrypt
