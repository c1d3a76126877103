#include "provider/engine/route.h"

#include <algorithm>

namespace gpucrypt {
namespace {

constexpr size_t kKiB = 1024;

// Whatever the options, so that TLS and sandboxed programs see no system call from us.
constexpr size_t kAesAlwaysSmall = 64 * kKiB;
// From here the link outruns one core by enough to pay for the round trip, even with VAES.
constexpr size_t kAesMinGpuBytes = 4096 * kKiB;
// With more callers than this, each runs AES faster on its own core than over a shared link.
constexpr unsigned kAesCallersPerGpu = 3;
// A core that runs the cipher this fast gains nothing by copying to a slot and back instead.
constexpr size_t kStagedBytesPerMicrosecond = 3000;

// The work, in one core's time, that makes a trip to the GPU pay. Some of a trip's cost is the
// thread's own, and some is in the driver and on the link, where all busy threads queue.
struct TripCost {
  size_t own;
  size_t shared;

  size_t microseconds(unsigned busy_threads) const { return own + shared * busy_threads; }
};
constexpr TripCost kStagedLaunch = {50, 25};
constexpr TripCost kDirectLaunch = {30, 15};
constexpr TripCost kBatchedLaunch = {20, 5};
// Batches form only where callers queue for a core anyway.
constexpr unsigned kCallersPerCoreToBatch = 4;
constexpr size_t kLongestBatched = 64 * kKiB;

// Helpers take tens of microseconds to wake, and each should find about that much to do.
constexpr size_t kMicrosecondsWorthSharing = 80;
constexpr size_t kMicrosecondsPerHelper = 25;
// Longer than a helper can stall for.
constexpr size_t kMicrosecondsAlwaysShared = 5000;
constexpr size_t kBytesPerStagingLane = 512 * kKiB;
constexpr size_t kStagingLanesPerGpu = 16;
constexpr size_t kMessagesPerDeviceLane = 4096;
constexpr size_t kMostDeviceLanes = 8;

// A GPU thread runs a CBC chain far slower than a core, so only a crowd of short ones pays.
constexpr size_t kFewestGpuChains = 2048;
constexpr size_t kLongestGpuChain = 16 * kKiB;
// After the GPU, one thread makes every tag, at about a microsecond each.
constexpr size_t kShortestGpuGcmMessage = 64 * kKiB;

// Below this, no load and no kind of memory makes the GPU worth it.
size_t min_gpu_bytes(const cpu::Key& key, const Options& options) {
  if (key.operation().is_des()) {
    return options.min_gpu_bytes.value_or(cpu_bytes_in(key, kBatchedLaunch.microseconds(2)));
  }
  return std::max(options.min_gpu_bytes.value_or(kAesMinGpuBytes), kAesAlwaysSmall + 1);
}

unsigned helpers_for(size_t threads, Load load) {
  return unsigned(std::min<size_t>(std::max<size_t>(threads, 1) - 1, load.free_helpers()));
}

Route cpu_route(const Job& job, Load load, Counter reason) {
  const size_t worth = load.helpers_rest ? kMicrosecondsAlwaysShared : kMicrosecondsWorthSharing;
  size_t threads = 1;
  if (job.bytes >= cpu_bytes_in(job.key, worth)) {
    threads = job.bytes / cpu_bytes_in(job.key, kMicrosecondsPerHelper);
  }
  if (job.key.operation().is_serial()) {
    threads = std::min(threads, job.messages.size());
  }
  return {.helpers = helpers_for(threads, load), .cpu_reason = reason};
}

bool may_batch(const Job& job, const Options& options, const MemoryKinds& memory) {
  return options.batching && job.messages.size() == 1 && job.bytes != 0 &&
         job.bytes <= kLongestBatched && memory.is_all(gpu::Memory::ordinary) &&
         !memory.work.operation.is_serial();
}

Route gpu_route(const Job& job, const Options& options, gpu::Gpus& gpus, Load load, GpuUse use,
                const MemoryKinds& memory) {
  // One thread keeps a GPU busy, unless it has to copy, or the kernels outrun their table.
  size_t lanes = 1;
  if (memory.needs_staging()) {
    lanes = std::min(job.bytes / kBytesPerStagingLane,
                     kStagingLanesPerGpu * std::max<size_t>(gpus.ready_count(), 1));
  } else if (memory.is_all(gpu::Memory::device)) {
    lanes = std::min(job.messages.size() / kMessagesPerDeviceLane, kMostDeviceLanes);
  }
  const bool batched = may_batch(job, options, memory) && job.bytes <= gpus.room(memory.work).bytes;
  return {.gpu = use,
          .batched = batched,
          .helpers = helpers_for(lanes, load),
          .cpu_reason = Counter::faster,
          .memory = memory};
}

// Whether the threads that would share the job do better to copy it to the GPU and back.
bool staging_pays(const Job& job, const Options& options, Load load, const Route& cpu) {
  if (!job.key.operation().is_des() || cpu_bytes_in(job.key, 1) > kStagedBytesPerMicrosecond) {
    return false;
  }
  const unsigned threads = cpu.helpers + 1;
  const bool would_batch = may_batch(job, options, cpu.memory) && load.threads > 1 &&
                           load.callers >= kCallersPerCoreToBatch * load.threads;
  const TripCost cost = would_batch ? kBatchedLaunch : kStagedLaunch;
  return job.bytes / threads >= options.min_gpu_bytes.value_or(cpu_bytes_in(
                                    job.key, cost.microseconds(load.busy_threads() * threads)));
}

bool direct_transfer_pays(const Job& job, const Options& options, Load load, size_t gpus) {
  if (job.key.operation().is_des()) {
    return job.bytes >= options.min_gpu_bytes.value_or(
                            cpu_bytes_in(job.key, kDirectLaunch.microseconds(load.busy_threads())));
  }
  return load.busy_threads() <= kAesCallersPerGpu * std::max<size_t>(gpus, 1);
}

Route device_route(const Job& job, const Options& options, GpuAccess& access, Load load) {
  if (options.backend == Backend::cpu) {
    throw std::invalid_argument("device memory can't be used under backend=cpu");
  }
  access.start_driver();
  const MemoryKinds memory = find_memory_kinds(job, access.gpus());
  access.start(memory.device);
  return gpu_route(job, options, access.gpus(), load, GpuUse::required, memory);
}

Route automatic_route(const Job& job, const Options& options, GpuAccess& access, Load load) {
  const Operation operation = job.key.operation();
  if (job.bytes < min_gpu_bytes(job.key, options)) {
    return cpu_route(job, load, Counter::small);
  }
  if (operation.is_serial() &&
      (job.bytes < kFewestGpuChains * job.longest || job.longest > kLongestGpuChain)) {
    return cpu_route(job, load, Counter::serial);
  }

  Route cpu = cpu_route(job, load, Counter::faster);
  if (operation.mode == Mode::gcm && job.bytes / job.messages.size() < kShortestGpuGcmMessage) {
    return cpu;
  }
  cpu.memory = find_memory_kinds(job, access.gpus());
  const bool staged = cpu.memory.needs_staging();
  if (staged ? !staging_pays(job, options, load, cpu)
             : !direct_transfer_pays(job, options, load, access.gpus().ready_count())) {
    return cpu;
  }
  access.join_host();
  if (!access.is_ready()) {
    // DES is slow enough for the GPU to wake, and join in, before the job is over.
    cpu.gpu = operation.is_des() ? GpuUse::preferred : GpuUse::none;
    cpu.cpu_reason = Counter::no_gpu;
    return cpu;
  }
  Route route = gpu_route(job, options, access.gpus(), load, GpuUse::preferred, cpu.memory);
  if (staged && !route.batched) {
    route.helpers = cpu.helpers;
  }
  return route;
}

Route route_by_backend(const Job& job, const Options& options, GpuAccess& access, Load load) {
  if (job.placement.uses_device()) {
    return device_route(job, options, access, load);
  }
  if (options.backend == Backend::cpu) {
    return cpu_route(job, load, Counter::no_gpu);
  }
  if (job.key.operation().is_serial() && job.messages.size() == 1) {
    return cpu_route(job, load, Counter::serial);
  }
  if (options.backend == Backend::gpu) {
    access.start(gpu::kAnyDevice);
    return gpu_route(job, options, access.gpus(), load, GpuUse::required,
                     find_memory_kinds(job, access.gpus()));
  }
  try {
    return automatic_route(job, options, access, load);
  } catch (const gpu::Error& error) {
    access.note_failure(error);
    return cpu_route(job, load, Counter::no_gpu);
  }
}

}  // namespace

size_t cpu_bytes_in(const cpu::Key& key, size_t microseconds) {
  const Operation operation = key.operation();
  if (!operation.is_des()) {
    const size_t parallel_rate = operation.mode == Mode::gcm ? 10000 : 6000;  // GCM may have VAES
    return microseconds * (operation.is_serial() ? 1500 : parallel_rate);
  }
  const size_t rate = operation.is_serial() ? 75 : key.cipher().des_width->bytes_per_microsecond;
  return microseconds * rate / operation.des_passes();
}

size_t shortest_routed(const cpu::Key& key, const Options& options) {
  const Operation operation = key.operation();
  if (operation.is_serial()) {
    return SIZE_MAX;
  }
  const size_t worth_sharing = cpu_bytes_in(key, kMicrosecondsWorthSharing);
  switch (options.backend) {
    case Backend::gpu:
      return 1;
    case Backend::cpu:
      return worth_sharing;
    default:
      return std::clamp<size_t>(min_gpu_bytes(key, options), 1, worth_sharing);
  }
}

Route choose_route(const Job& job, const Options& options, GpuAccess& access, Load load) {
  Route route = route_by_backend(job, options, access, load);
  route.callers = load.callers;
  route.busy_threads = load.busy_threads() * (route.helpers + 1);
  return route;
}

}  // namespace gpucrypt
