#include "provider/engine/workers.h"

#include <algorithm>
#include <utility>

namespace gpucrypt {
namespace {

using namespace std::chrono_literals;

// About what a sleep and a wake-up cost, so spinning for it at most doubles the price.
constexpr auto kSpinTime = 50us;
// Callers count for this long, so that the gap between one's updates isn't taken for a free core.
constexpr auto kCallerMemory = 10ms;
constexpr std::chrono::nanoseconds kMostSavings = 10ms;
constexpr std::chrono::nanoseconds kLongestRest = 200ms;
// So that helpers cost at most about 3% where they never pay.
constexpr int kRestPerLoss = 32;

class Steps final : public Workers::Task {
 public:
  Steps(size_t count, const std::function<void(size_t)>& step) : count_(count), step_(step) {}

  void lead() noexcept override { help(); }
  void help() noexcept override {
    for (size_t index = next_++; index < count_; index = next_++) {
      step_(index);
    }
  }

 private:
  const size_t count_;
  const std::function<void(size_t)>& step_;
  std::atomic<size_t> next_{0};
};

}  // namespace

Workers::Seat::Seat(Workers& workers) : workers_(workers) {
  const unsigned callers = workers.callers_.fetch_add(1, std::memory_order_relaxed) + 1;
  const auto now = Clock::now();
  const unsigned recent = now < workers.recent_until_.load() ? workers.recent_callers_.load() : 0;
  if (callers > recent) {
    workers.recent_callers_ = callers;
    workers.recent_until_ = now + kCallerMemory;
  }
  load_ = {workers.threads_, std::max(callers, recent), now < workers.rest_until_.load()};
}

void Workers::run(Task& task, unsigned helpers) {
  if (helpers == 0) {
    task.lead();
    return;
  }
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

void Workers::share_out(size_t count, const std::function<void(size_t)>& step) {
  Steps steps(count, step);
  const Seat seat(*this);
  const size_t helpers = seat.load().helpers_rest ? 0 : (std::max<size_t>(count, 1) - 1) / 2;
  run(steps, unsigned(std::min<size_t>(helpers, seat.load().free_helpers())));
}

void Workers::withdraw(Offer& offer) {
  const auto lock = lock_eagerly(mutex_);
  wanted_ -= offer.wanted;
  Offer** link = &offers_;
  while (*link != &offer) {
    link = &(*link)->next;
  }
  *link = offer.next;
}

// Releases the lock.
void Workers::recruit(std::unique_lock<std::mutex>& lock, unsigned most) {
  const unsigned missing = std::min(most, wanted_ - std::min(wanted_.load(), looking_));
  const unsigned to_wake = std::min(missing, asleep_);
  const unsigned to_start = std::min(missing - to_wake, threads_ - 1 - started_);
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

void Workers::serve() {
  for (;;) {
    poll_until<relax_cpu>(kSpinTime, [&] { return wanted_ != 0; });
    auto lock = lock_eagerly(mutex_);
    Offer& offer = take_offer(lock);
    recruit(lock, 3);
    offer.task.help();
    --helping_;
    lock = lock_eagerly(mutex_);
    ++looking_;
    // The offer may be gone as soon as nobody is present.
    if (--offer.present == 0) {
      helper_left_.notify_all();
    }
  }
}

Workers::Offer& Workers::take_offer(std::unique_lock<std::mutex>& lock) {
  while (wanted_ == 0) {
    --looking_;
    ++asleep_;
    work_offered_.wait(lock, [&] { return wake_ups_ != 0; });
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
  return *offer;
}

void Workers::note_gain(std::chrono::nanoseconds gain) {
  const auto savings = savings_.load() + gain;
  savings_ = std::clamp(savings, 0ns, kMostSavings);
  if (savings < 0ns) {
    rest_until_ = Clock::now() + std::min(-savings * kRestPerLoss, kLongestRest);
  }
}

}  // namespace gpucrypt
