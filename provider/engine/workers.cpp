#include "provider/engine/workers.h"

#include <exception>
#include <memory>

#include "provider/engine/cores.h"

namespace gpucrypt {
namespace {

using namespace std::chrono_literals;

// Callers count for this long, so that the gap between one's updates isn't taken for a free core.
constexpr auto kCallerMemory = 10ms;
constexpr std::chrono::nanoseconds kMostSavings = 10ms;
constexpr std::chrono::nanoseconds kLongestLeftOut = 200ms;
// So that helpers cost at most about 3% where they never pay.
constexpr int kLeftOutPerLoss = 32;

class StepsTask final : public Task {
 public:
  StepsTask(size_t count, size_t step, const Workers::Steps& steps)
      : count_(count), step_(step), steps_(steps) {}

  void lead() noexcept override { help(); }
  void help() noexcept override {
    try {
      for (size_t begin = 0; (begin = next_.fetch_add(step_)) < count_;) {
        steps_(begin, std::min(begin + step_, count_));
      }
    } catch (...) {
      if (!has_failed_.exchange(true)) {
        failure_ = std::current_exception();
      }
    }
  }

  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  const size_t count_;
  const size_t step_;
  const Workers::Steps& steps_;
  std::atomic<size_t> next_{0};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
};

}  // namespace

Workers::Caller::Caller(Workers& workers) : workers_(workers) {
  const unsigned threads = workers.threads_option_ == 1 ? 1 : workers.callers_group().threads;
  const unsigned callers = workers.callers_.fetch_add(1, std::memory_order_relaxed) + 1;
  const auto now = Clock::now();
  const unsigned recent = now < workers.recent_until_.load() ? workers.recent_callers_.load() : 0;
  if (callers > recent) {
    workers.recent_callers_ = callers;
    workers.recent_until_ = now + kCallerMemory;
  }
  load_ = {threads, std::max(callers, recent), now < workers.left_out_until_.load()};
}

Workers::Group& Workers::callers_group() {
  const Scheduling& scheduling = Scheduling::of_this_thread();
  for (Group* first = groups_;;) {
    for (Group* group = first; group != nullptr; group = group->next) {
      if (group->scheduling == scheduling) {
        return *group;
      }
    }
    const unsigned threads =
        threads_option_ != 0 ? threads_option_ : within_cpu_quota(scheduling.cores());
    std::unique_ptr<Group> added(new Group{scheduling, threads, {threads - 1, helping_}, first});
    if (groups_.compare_exchange_strong(first, added.get())) {
      for (unsigned most = 1; most < threads;) {
        most_threads_.compare_exchange_weak(most, threads);
      }
      return *added.release();
    }
  }
}

void Workers::run(Task& task, unsigned helpers) {
  if (helpers == 0) {
    task.lead();
  } else {
    callers_group().pool.run(task, helpers);
  }
}

void Workers::share_out(size_t count, size_t step, unsigned most_helpers, const Steps& steps) {
  StepsTask task(count, step, steps);
  run(task, unsigned(std::min<size_t>(count / step / 2, most_helpers)));
  task.rethrow_failure();
}

void Workers::note_gain(std::chrono::nanoseconds gain) {
  const auto savings = savings_.load() + gain;
  savings_ = std::clamp(savings, 0ns, kMostSavings);
  if (savings < 0ns) {
    left_out_until_ = Clock::now() + std::min(-savings * kLeftOutPerLoss, kLongestLeftOut);
  }
}

}  // namespace gpucrypt
