#include "provider/engine/gpu_access.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>

#include "provider/engine/counters.h"
#include "provider/engine/threads.h"

namespace gpucrypt {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kStartUpCost = 300ms;
constexpr std::chrono::milliseconds kIdleBeforeWipe = 200ms;

// The process in which a background start-up is under way, or 0.
std::atomic<pid_t> waking_process{0};

// CUDA registers exit handlers as it starts, and they would run before any of ours. Only the
// destructors of the exiting thread's own variables come earlier still.
struct AwaitWaking {
  ~AwaitWaking() {
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (waking_process == getpid() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
  }
};

}  // namespace

void await_waking_at_thread_exit() { thread_local const AwaitWaking await; }

GpuAccess::GpuAccess(const ProcessOptions& options)
    : gpus_(gpu::Gpus::create(options.gpus)), log_(options.log) {
  if (const char* obstacle = gpu::obstacle()) {
    phase_ = Phase::tried;
    set_reason(obstacle);
  }
}

const char* GpuAccess::state() const {
  if (is_ready()) {
    return "ready";
  }
  constexpr std::array kNames = {"asleep", "waking", "unavailable"};
  return kNames[size_t(phase_.load())];
}

std::string GpuAccess::reason() const {
  const std::lock_guard lock(reason_mutex_);
  if (reason_[0] == '\0' && phase_ == Phase::asleep && !is_ready()) {
    return "no work so far would have repaid starting a GPU";
  }
  return reason_.data();
}

template <class Step>
void GpuAccess::run_start_up(Step step) {
  const CancellationDeferred deferred;
  const SignalsBlocked blocked;
  try {
    step();
  } catch (const gpu::Absent& error) {
    set_reason(error.what());
    phase_ = Phase::tried;
    throw;
  } catch (const std::exception& error) {
    note_failure(error);
    phase_ = Phase::tried;
    throw;
  }
}

void GpuAccess::start_driver() {
  if (!is_ready()) {
    run_start_up([&] { gpus_->list(); });
  }
}

void GpuAccess::start(int device) {
  if (gpus_->is_open(device)) {
    return;
  }
  run_start_up([&] {
    if (const std::string failures = gpus_->open(device); !failures.empty()) {
      note_failure(gpu::Error(failures));
    }
    phase_ = Phase::tried;
    if (log_) {
      std::string devices = gpus_->describe_devices();
      log("ready", devices.erase(devices.find_last_not_of('\n') + 1).c_str());
    }
  });
}

void* GpuAccess::allocate(int device, gpu::Memory memory, size_t size) {
  start(device);
  try {
    return gpus_->allocate(device, memory, size);
  } catch (const std::exception& error) {
    set_reason(error.what());
    throw;
  }
}

void GpuAccess::charge(std::chrono::nanoseconds cpu_work) noexcept {
  if (phase_ == Phase::asleep &&
      (nanoseconds_charged_ += cpu_work.count()) > kStartUpCost.count()) {
    wake({});
  }
}

void GpuAccess::join_host() {
  if (phase_ == Phase::asleep) {
    if (std::vector<int> devices = gpus_->started_by_host(); !devices.empty()) {
      wake(std::move(devices));
    }
  }
}

// No devices means all.
void GpuAccess::wake(std::vector<int> devices) noexcept {
  Phase expected = Phase::asleep;
  if (!phase_.compare_exchange_strong(expected, Phase::waking)) {
    return;
  }
  log("waking", "starting CUDA in the background");
  const auto try_start = [this](int device) {
    try {
      start(device);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has been recorded.
    }
  };
  await_waking_at_thread_exit();
  waking_process = getpid();
  const bool started = start_thread("gpucrypt-wake", [try_start, devices = std::move(devices)] {
    std::ranges::for_each(devices, try_start);
    if (devices.empty()) {
      try_start(gpu::kAnyDevice);
    }
    waking_process = 0;
  });
  if (!started) {
    waking_process = 0;
    phase_ = Phase::asleep;
  }
}

void GpuAccess::note_failure(const std::exception& error) noexcept {
  count(Counter::gpu_failures);
  set_reason(error.what());
}

void GpuAccess::set_reason(const char* reason) noexcept {
  const std::lock_guard lock(reason_mutex_);
  if (std::strcmp(reason_.data(), reason) != 0) {
    static_cast<void>(std::snprintf(reason_.data(), reason_.size(), "%s", reason));
    log("GPU not used", reason);
  }
}

void GpuAccess::schedule_wipe() noexcept {
  if (!has_wiper_ && !has_wiper_.exchange(true) &&
      !start_thread("gpucrypt-wipe", [this] { wipe_when_idle(); })) {
    has_wiper_ = false;
    gpus_->wipe_slots_of(gpu::kSeveralOwners);
  }
  if (wipe_wanted_ == 0) {
    wipe_wanted_ = 1;
    wipe_wanted_.notify_one();
  }
}

void GpuAccess::wipe_when_idle() {
  for (;;) {
    wipe_wanted_.wait(0);
    do {
      std::this_thread::sleep_for(kIdleBeforeWipe);
      wipe_wanted_ = 0;
    } while (gpus_->wipe_idle_slots(kIdleBeforeWipe));
  }
}

void GpuAccess::log(const char* event, const char* detail) const noexcept {
  if (log_) {
    dprintf(STDERR_FILENO, "gpucrypt[%d]: %s: %s\n", getpid(), event, detail);
  }
}

}  // namespace gpucrypt
