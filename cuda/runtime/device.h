// One GPU, and the only record of whether it can be used.
//
//            start()               it passes its self-test            a launch fails,
//   asleep ---------> starting ---------------------------> ready -------------------> lost
//                      |  ^  |                                      and the error
//         a passing    |  |  |  any other error                     isn't a passing one
//         error        v  |  '-----------------> unfit
//                   resting, until start() is called again
//
// A passing error is one such as a full device: see is_passing(). A device holds a context and
// slots only when it is ready or lost, and then for good, so a thread that has seen either state
// may use them with no lock.
#pragma once

#include <array>

#include "cuda/launch/batch_events.h"
#include "cuda/runtime/slot_pool.h"

namespace gpucrypt::gpu {

class Device {
 public:
  enum class State : uint8_t { asleep, starting, resting, unfit, ready, lost };

  // The settings must outlive it.
  Device(int index, SlotPool::Limits limits, const Settings& settings)
      : index_(index), limits_(limits), settings_(settings) {}

  int index() const { return index_; }
  State state() const { return state_; }
  bool is_ready() const { return state_ == State::ready; }
  // Whether it is asleep, or has rested for long enough. Work that can't do without it doesn't ask.
  bool is_worth_starting() const;
  // Returns once the device is ready, or throws the reason why it isn't.
  void start();

  // These throw unless the device is ready.
  const Context& context() const;
  SlotLease acquire(bool wait, bool will_stage);
  BatchEvents& batch_events() const;
  // This also waits until they are done.
  void copy(std::span<const Copy> copies) const;

  // Null unless the device is ready or lost.
  SlotPool* slots() const;

 private:
  using Clock = std::chrono::steady_clock;

  // In the order in which they are made.
  struct Resources {
    explicit Resources(Device& device);

    Context context;
    Stream stream;  // for copies and wipes outside any slot
    SlotPool slots;
    BatchEvents batch_events{context};
  };

  void note_fault(const std::exception& error) noexcept;
  void fail(State state, const char* reason) noexcept;
  [[noreturn]] void throw_failure() const;

  const int index_;
  const SlotPool::Limits limits_;
  const Settings& settings_;
  std::atomic<State> state_{State::asleep};
  std::atomic<Clock::time_point> rest_ends_{};
  std::unique_ptr<Resources> resources_;

  std::mutex start_mutex_;  // held while the state is `starting`
  std::chrono::seconds next_rest_{1};

  mutable std::mutex failure_mutex_;
  std::array<char, 384> failure_{"not started"};  // fixed, so that recording a failure can't fail
};

}  // namespace gpucrypt::gpu
