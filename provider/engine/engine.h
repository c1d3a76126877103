// The one engine of the process, shared by every load of the provider. It is never destroyed, and
// the child of a fork abandons its parent's, with the threads, slots and locks in it.
#pragma once

#include "provider/engine/batcher.h"
#include "provider/engine/shared_job.h"

namespace gpucrypt {

class Engine {
 public:
  // Only the first call counts. It starts nothing.
  static void configure(const ProcessOptions& options);
  static const ProcessOptions& options();
  static Engine& instance();

  // A routed job, whose device memory is ready to be read. The calling thread counts as busy for as
  // long as this lasts.
  class Plan {
   public:
    Plan(const Job& job, const Options& options);
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;

    const Route& route() const { return route_; }
    // Whether it all falls to this thread, which may then do it with a stock context of its own.
    bool is_solo() const { return route_.gpu == GpuUse::none && route_.helpers == 0; }
    // Runs the job that was routed, or one that differs only in its IVs and results. Sets
    // `used_gpu` if slots may hold its secrets, even if it then throws.
    void run(const Job& job, bool& used_gpu) const;

   private:
    Shares run_batched(const Job& job) const;
    Shares run_shared(const Job& job) const;
    Shares run_in_slices(const Job& job, size_t slice) const;

    Engine& engine_;
    Workers::Seat seat_;
    Route route_;
  };

  Workers& workers() { return workers_; }
  GpuAccess& access() { return access_; }

 private:
  Engine();
  static void start_afresh_in_child() noexcept;

  Workers workers_;
  GpuAccess access_;
  Batcher batcher_;
  [[maybe_unused]] Engine* abandoned_;  // by our ancestors; kept reachable for leak checkers
};

}  // namespace gpucrypt
