#include "cuda/runtime/device.h"

#include <algorithm>
#include <cstdio>

#include "cuda/launch/copies.h"
#include "cuda/runtime/self_test.h"

namespace gpucrypt::gpu {
namespace {

// Each rest is twice as long as the last, since a failed start may cost as much as a good one.
constexpr std::chrono::seconds kLongestRest{64};

}  // namespace

Device::Resources::Resources(Device& device)
    : context(device.index_, device.settings_),
      stream(context),
      slots(context, device.limits_, [&device](const auto& error) { device.note_fault(error); }) {
  run_self_test(context, stream);
}

bool Device::is_worth_starting() const {
  const State state = state_;
  return state == State::asleep || (state == State::resting && Clock::now() >= rest_ends_.load());
}

void Device::start() {
  const std::lock_guard lock(start_mutex_);
  if (state_ == State::asleep || state_ == State::resting) {
    state_ = State::starting;
    try {
      resources_ = std::make_unique<Resources>(*this);
      state_ = State::ready;
    } catch (const std::exception& error) {
      rest_ends_ = Clock::now() + next_rest_;
      next_rest_ = std::min(2 * next_rest_, kLongestRest);
      fail(is_passing(error) ? State::resting : State::unfit, error.what());
    }
  }
  if (!is_ready()) {
    throw_failure();
  }
}

// Most of CUDA's errors ruin the context, and a device that fails for no clear cause has not earned
// another try.
void Device::note_fault(const std::exception& error) noexcept {
  if (is_ready() && !is_passing(error)) {
    fail(State::lost, error.what());
  }
}

void Device::fail(State state, const char* reason) noexcept {
  const std::lock_guard lock(failure_mutex_);
  if (state_.exchange(state) != State::lost) {
    static_cast<void>(std::snprintf(failure_.data(), failure_.size(), "%s", reason));
  }
}

void Device::throw_failure() const {
  const std::lock_guard lock(failure_mutex_);
  throw Error("GPU " + std::to_string(index_) + ": " + failure_.data());
}

const Context& Device::context() const {
  if (!is_ready()) {
    throw_failure();
  }
  return resources_->context;
}

SlotPool* Device::slots() const {
  const State state = state_;
  return state == State::ready || state == State::lost ? &resources_->slots : nullptr;
}

// A thread that waited for its slot may find that the device was lost meanwhile. Giving the slot
// back then wakes the next.
SlotLease Device::acquire(bool wait, bool will_stage) {
  if (is_ready()) {
    SlotLease slot = resources_->slots.acquire(wait, will_stage);
    if (is_ready()) {
      return slot;
    }
  }
  throw_failure();
}

BatchEvents& Device::batch_events() const {
  if (!is_ready()) {
    throw_failure();
  }
  return resources_->batch_events;
}

void Device::copy(std::span<const Copy> copies) const {
  const Context::Scope scope(context());
  const Stream& stream = resources_->stream;
  try {
    enqueue_copies(context(), stream, copies);
  } catch (const std::exception&) {
    driver().cuStreamSynchronize(stream.handle());  // so that the caller may free its memory
    throw;
  }
  stream.wait();
}

}  // namespace gpucrypt::gpu
