// A job in progress on several threads. Each takes chunks from the cursor, and either runs them or
// feeds them to the GPU through a queue: a few slots of its own, in flight one behind the other.
#pragma once

#include <exception>
#include <optional>

#include "provider/engine/cpu_runner.h"
#include "provider/engine/cursor.h"
#include "provider/engine/route.h"
#include "provider/engine/workers.h"

namespace gpucrypt {

struct Shares {
  size_t cpu_bytes = 0;
  size_t gpu_bytes = 0;
};

class SharedJob final : Task {
 public:
  SharedJob(const Job& job, const Route& route, Workers& workers, GpuAccess& access);

  // Throws unless every byte was delivered. Either way, no thread or GPU is still at work on it.
  Shares run();

 private:
  class Participant;
  using Clock = std::chrono::steady_clock;

  void lead() noexcept override { take_part(true); }
  void help() noexcept override { take_part(false); }
  void take_part(bool leading) noexcept;
  std::optional<CpuRunner> make_runner(bool leading) const;
  gpu::Room gpu_chunk() const;

  const Job& job_;
  const Route& route_;
  Workers& workers_;
  GpuAccess& access_;
  Cursor cursor_;
  // Made before any helper starts. If that failed later, the helpers could finish the job, and the
  // call would succeed with stock's error still on the caller's queue.
  std::optional<CpuRunner> leaders_runner_;
  std::atomic<size_t> cpu_bytes_{0};
  std::atomic<size_t> gpu_bytes_{0};
  size_t leader_bytes_ = 0;
  Clock::duration leader_time_{};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
};

}  // namespace gpucrypt
