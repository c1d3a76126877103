#include "provider/engine/engine.h"

#include <pthread.h>

#include "provider/engine/routed_job.h"

namespace gpucrypt {
namespace {

std::atomic<const ProcessOptions*> process_options{nullptr};
std::atomic<Engine*> current_engine{nullptr};
Engine* parents_engine = nullptr;
bool is_forked_child = false;

}  // namespace

// Neither this nor instance() takes a lock, which a fork could leave held.
void Engine::configure(const ProcessOptions& options) {
  auto copy = std::make_unique<const ProcessOptions>(options);
  const ProcessOptions* none = nullptr;
  if (!process_options.compare_exchange_strong(none, copy.get())) {
    return;
  }
  static_cast<void>(copy.release());
  start_counters();
  await_waking_at_thread_exit();  // The first to load us is nearly always the main thread.
  if (pthread_atfork(nullptr, nullptr, start_afresh_in_child) != 0) {
    process_options = nullptr;
    throw std::bad_alloc();
  }
}

const ProcessOptions& Engine::options() { return *process_options; }

Engine& Engine::instance() {
  Engine* engine = current_engine;
  if (engine == nullptr) [[unlikely]] {
    std::unique_ptr<Engine> made(new Engine);
    if (current_engine.compare_exchange_strong(engine, made.get())) {
      engine = made.release();
    }
  }
  return *engine;
}

Engine::Engine()
    : workers_(options().threads),
      access_(options()),
      batcher_(access_.gpus()),
      router_(access_, is_forked_child),
      abandoned_(parents_engine) {}

void Engine::start_afresh_in_child() noexcept {
  is_forked_child = true;
  gpu::note_fork();
  reset_counters();
  if (Engine* inherited = current_engine.exchange(nullptr)) {
    parents_engine = inherited;
  }
}

void Engine::run(const Job& job) {
  std::optional<Workers::Caller> caller;
  std::optional<Route> route = router_.quiet_route(job);
  if (!route) {
    route = router_.choose(job, caller.emplace(workers_).load());
  }
  if (job.placement.uses_device()) {
    access_.gpus().wait_for_stream(route->memory.device, job.placement.stream);
  }
  if (route->gpu != GpuUse::none && job.owner.serial == 0) {
    job.owner.serial = ++last_owner_;
  }
  route->memory.work.owner = route->batched ? gpu::kSeveralOwners : job.owner.serial;

  RoutedJob routed(*route, workers_, access_, batcher_);
  const auto schedule_wipe = [&] {
    if (route->gpu != GpuUse::none && access_.gpus().pinned_bytes() != 0) {
      access_.schedule_wipe();
    }
  };
  try {
    routed.run(job);
  } catch (...) {
    schedule_wipe();
    throw;
  }
  schedule_wipe();

  const Shares& shares = routed.shares();
  if (shares.gpu_bytes != 0) {
    count(Counter::gpu_bytes, shares.gpu_bytes);
    count(Counter::gpu_updates);
  }
  if (shares.cpu_bytes != 0) {
    const bool lost_gpu = route->gpu != GpuUse::none && !access_.is_ready();
    UpdateCounter(job.keys.cipher().is_stock)
        .add(lost_gpu ? Counter::no_gpu : route->cpu_reason, shares.cpu_bytes);
  }
}

void Engine::check_memory(const Job& job) {
  if (job.options.backend != Backend::cpu && !router_.is_small_in_forked_child(job)) {
    find_memory_kinds(job, access_.gpus());
  }
}

WipedVector<uint8_t> Engine::read_device_memory(const Options& options, Bytes bytes,
                                                uint64_t stream) {
  const CancellationDeferred deferred;
  start_driver_for_device_memory(options, access_);
  const int device = access_.gpus().locate(bytes.data()).device;
  if (device == gpu::kAnyDevice) {
    throw std::invalid_argument("the keys are not device memory, but were declared to be");
  }
  access_.start(device);
  access_.gpus().wait_for_stream(device, stream);
  WipedVector<uint8_t> copy(bytes.size());
  access_.gpus().copy(device, copy.data(), bytes.data(), bytes.size());
  return copy;
}

void Engine::wipe_slots_of(const SlotOwner& owner) noexcept {
  const CancellationDeferred deferred;
  access_.gpus().wipe_slots_of(owner.serial);
}

void Engine::share_out(const Options& options, size_t count, size_t step,
                       const Workers::Steps& steps) {
  if (count <= step || router_.must_stay_quiet(options, 0)) {
    steps(0, count);
    return;
  }
  const Workers::Caller caller(workers_);
  const Load& load = caller.load();
  workers_.share_out(count, step, load.helpers_left_out ? 0 : load.free_helpers(), steps);
}

}  // namespace gpucrypt
