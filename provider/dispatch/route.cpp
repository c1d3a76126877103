#include "provider/dispatch/route.h"

#include <algorithm>

namespace gpucrypt {
namespace {

constexpr size_t kKiB = 1024;

// Where a round trip to the GPU starts to beat one core.
constexpr size_t kDesMinGpuBytes = 128 * kKiB;
constexpr size_t kAesMinGpuBytes = 1024 * kKiB;
// Whatever the options, so that TLS and sandboxed programs see no system call from us.
constexpr size_t kAesAlwaysSmall = 64 * kKiB;
constexpr size_t kLongestBatched = 256 * kKiB;

// Helpers take tens of microseconds to wake, and each should find about that much to do.
constexpr size_t kMicrosecondsWorthSharing = 150;
constexpr size_t kMicrosecondsPerHelper = 60;
constexpr size_t kBytesPerStagingLane = 512 * kKiB;
constexpr unsigned kStagingLanesPerGpu = 16;
// With more AES jobs than this on the link, each would be faster on its own core.
constexpr unsigned kDirectAesJobsPerGpu = 4;

// A GPU thread runs a CBC chain far slower than a core, so only a crowd of short ones pays.
constexpr size_t kFewestGpuChains = 1024;
constexpr size_t kLongestGpuChain = 16 * kKiB;

size_t min_gpu_bytes(Operation operation, const Options& options) {
  if (operation.is_des()) {
    return options.min_gpu_bytes.value_or(kDesMinGpuBytes);
  }
  return std::max(options.min_gpu_bytes.value_or(kAesMinGpuBytes), kAesAlwaysSmall + 1);
}

unsigned cpu_helpers(const Job& job, Load load) {
  const Operation operation = job.key.operation();
  if (job.bytes < cpu_bytes_in(operation, kMicrosecondsWorthSharing)) {
    return 0;
  }
  size_t threads = job.bytes / cpu_bytes_in(operation, kMicrosecondsPerHelper);
  if (operation.is_serial()) {
    threads = std::min(threads, job.messages.size());
  }
  return unsigned(std::min<size_t>(threads - 1, load.free_helpers));
}

Route gpu_route(const Job& job, const Options& options, gpu::Gpus& gpus, Load load, GpuUse use,
                const MemoryKinds& memory) {
  Route route{use, false, 0, Counter::faster, memory};
  // One thread keeps the link full unless it has to copy.
  if (memory.needs_staging()) {
    const size_t lanes = std::min(job.bytes / kBytesPerStagingLane,
                                  kStagingLanesPerGpu * std::max<size_t>(gpus.ready_count(), 1));
    route.helpers = unsigned(std::min<size_t>(std::max<size_t>(lanes, 1) - 1, load.free_helpers));
  }
  route.batched = options.batching && job.messages.size() == 1 && job.bytes != 0 &&
                  memory.is_all(gpu::Memory::ordinary) && !memory.work.operation.is_serial() &&
                  job.bytes <= std::min(kLongestBatched, gpus.room(memory.work).bytes);
  return route;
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
  Route cpu{GpuUse::none, false, cpu_helpers(job, load), Counter::small};
  if (job.bytes < min_gpu_bytes(operation, options)) {
    return cpu;
  }
  if (operation.is_serial() &&
      (job.messages.size() < kFewestGpuChains || job.longest > kLongestGpuChain)) {
    cpu.cpu_reason = Counter::serial;
    return cpu;
  }

  cpu.cpu_reason = Counter::faster;
  cpu.memory = find_memory_kinds(job, access.gpus());
  if (cpu.memory.needs_staging()) {
    // A core runs AES as fast as it would copy. For DES, each thread must have a round trip's
    // worth.
    if (!operation.is_des() || job.bytes / (cpu.helpers + 1) < min_gpu_bytes(operation, options)) {
      return cpu;
    }
  }
  access.join_host();
  if (!access.is_ready()) {
    // DES is slow enough for the GPU to wake, and join in, before the job is over.
    cpu.gpu = operation.is_des() ? GpuUse::preferred : GpuUse::none;
    cpu.cpu_reason = Counter::no_gpu;
    return cpu;
  }
  if (!operation.is_des() &&
      load.direct_jobs >= kDirectAesJobsPerGpu * access.gpus().ready_count()) {
    return cpu;
  }
  Route route = gpu_route(job, options, access.gpus(), load, GpuUse::preferred, cpu.memory);
  if (cpu.memory.needs_staging() && !route.batched) {
    route.helpers = cpu.helpers;
  }
  return route;
}

}  // namespace

size_t cpu_bytes_in(Operation operation, size_t microseconds) {
  if (!operation.is_des()) {
    return microseconds * (operation.is_serial() ? 1500 : 6000);
  }
  return microseconds * (operation.is_serial() ? 75 : 2400) / operation.des_passes();
}

size_t shortest_routed(Operation operation, const Options& options) {
  if (operation.is_serial()) {
    return SIZE_MAX;
  }
  const size_t worth_sharing = cpu_bytes_in(operation, kMicrosecondsWorthSharing);
  switch (options.backend) {
    case Backend::gpu:
      return 1;
    case Backend::cpu:
      return worth_sharing;
    default:
      return std::clamp<size_t>(min_gpu_bytes(operation, options), 1, worth_sharing);
  }
}

Route choose_route(const Job& job, const Options& options, GpuAccess& access, Load load) {
  if (job.placement.uses_device()) {
    return device_route(job, options, access, load);
  }
  if (options.backend == Backend::cpu) {
    return {GpuUse::none, false, cpu_helpers(job, load), Counter::no_gpu};
  }
  if (job.key.operation().is_serial() && job.messages.size() == 1) {
    return {GpuUse::none, false, 0, Counter::serial};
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
    return {GpuUse::none, false, cpu_helpers(job, load), Counter::no_gpu};
  }
}

}  // namespace gpucrypt
