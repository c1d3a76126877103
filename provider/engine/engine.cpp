#include "provider/engine/engine.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "provider/cpu/block.h"
#include "provider/cpu/runner.h"
#include "provider/engine/cores.h"

namespace gpucrypt {
namespace {

constexpr size_t kLongestPiece = size_t{1} << 30;
constexpr size_t kShortestSlice = size_t{16} << 10;

std::atomic<const ProcessOptions*> process_options{nullptr};
std::atomic<Engine*> current_engine{nullptr};
Engine* parents_engine = nullptr;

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
    : workers_(options().threads != 0 ? options().threads : usable_cores()),
      access_(options()),
      batcher_(access_.gpus()),
      abandoned_(parents_engine) {}

void Engine::start_afresh_in_child() noexcept {
  gpu::note_fork();
  reset_counters();
  if (Engine* inherited = current_engine.exchange(nullptr)) {
    parents_engine = inherited;
  }
}

Engine::Plan::Plan(const Job& job, const Options& options)
    : engine_(instance()),
      seat_(engine_.workers_),
      route_(choose_route(job, options, engine_.access_, seat_.load())) {
  if (job.placement.uses_device()) {
    engine_.access_.gpus().wait_for_stream(route_.memory.device, job.placement.stream);
  }
}

void Engine::Plan::run(const Job& job, bool& used_gpu) const {
  GpuAccess& access = engine_.access_;
  // A chain can't be cut between launches that run side by side, so long ones go a slice at a time.
  size_t slice = kLongestPiece;
  if (route_.gpu != GpuUse::none && access.is_ready()) {
    slice = access.gpus().room(route_.memory.work).bytes;
    if (!route_.memory.is_all(gpu::Memory::device)) {
      slice = std::max(slice / job.messages.size() / kShortestSlice, size_t{1}) * kShortestSlice;
    }
  }

  const auto note_gpu_use = [&] {
    used_gpu = true;
    access.schedule_wipe();
  };
  Shares shares;
  try {
    if (job.key.operation().is_serial() && job.longest > slice) {
      shares = run_in_slices(job, slice);
    } else {
      shares = route_.batched ? run_batched(job) : run_shared(job);
    }
  } catch (...) {
    if (route_.gpu != GpuUse::none) {
      note_gpu_use();
    }
    throw;
  }
  if (shares.used_slots) {
    note_gpu_use();
  }
  if (shares.gpu_bytes != 0) {
    count(Counter::gpu_bytes, shares.gpu_bytes);
    count(Counter::gpu_updates);
  }
  if (shares.cpu_bytes != 0) {
    const bool lost_gpu = route_.gpu != GpuUse::none && !access.is_ready();
    count(lost_gpu ? Counter::no_gpu : route_.cpu_reason, shares.cpu_bytes);
    count(Counter::cpu_updates);
  }
}

Shares Engine::Plan::run_shared(const Job& job) const {
  return SharedJob(job, route_, engine_.workers_, engine_.access_, options().streams).run();
}

Shares Engine::Plan::run_batched(const Job& job) const {
  Wiped<gpu::Piece> piece = make_piece(job, &job.key.expanded(), 0, 0, job.bytes);
  Shares shares = {0, job.bytes, true};
  try {
    engine_.batcher_.run(route_.memory.work, piece);
  } catch (const std::exception& error) {
    engine_.access_.note_failure(error);
    if (route_.gpu == GpuUse::required) {
      throw;
    }
    cpu::Runner(job.key).run(piece);
    std::swap(shares.cpu_bytes, shares.gpu_bytes);
  }
  std::ranges::fill(job.results, piece.result);
  return shares;
}

Shares Engine::Plan::run_in_slices(const Job& job, size_t slice) const {
  std::vector<gpucrypt_message> slices(job.messages.begin(), job.messages.end());
  std::vector<Block> chains(slices.size());
  std::vector<Block> own_results(job.results.empty() ? slices.size() : 0);
  const std::span<Block> results = job.results.empty() ? own_results : job.results;
  Shares total;
  for (size_t offset = 0; offset < job.longest; offset += slice) {
    Job round = {.key = job.key,
                 .placement = job.placement,
                 .messages = slices,
                 .longest = slice,
                 .results = results};
    for (size_t i = 0; i < slices.size(); ++i) {
      const gpucrypt_message& whole = job.messages[i];
      slices[i].length = std::min(slice, whole.length - std::min(offset, whole.length));
      if (slices[i].length != 0 && offset != 0) {
        chains[i] = std::exchange(results[i], {});
        slices[i].in = input_of(whole) + offset;
        slices[i].out = output_of(whole) + offset;
        slices[i].iv = bytes_of(chains[i]).data();
      }
      round.bytes += slices[i].length;
    }
    const Shares shares = run_shared(round);
    total = {total.cpu_bytes + shares.cpu_bytes, total.gpu_bytes + shares.gpu_bytes,
             total.used_slots || shares.used_slots};
  }
  return total;
}

}  // namespace gpucrypt
