// One contender on one workload: its threads' contexts, and the samples taken so far.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "cli/bench/measure/results.h"
#include "cli/bench/measure/stage.h"

namespace gpucrypt::cli::bench {

class Trial {
 public:
  Trial(Lab& lab, const Stage& stage, const Contender& contender);

  // Learns how long a call takes. The warm-up stands as a sample only if a call is so long that a
  // cold start is lost in it. Returns the time taken.
  double warm_up(double seconds);
  void sample(double seconds);
  // A sample whose output is compared with stock's.
  void checked_sample(double seconds);
  // A run of its own, long enough for the GPU's energy counter.
  void measure_energy();

  [[nodiscard]] std::size_t samples() const { return rates_.size(); }
  [[nodiscard]] Figure figure() const;

 private:
  struct Run {
    double seconds = 0;
    double cpu_seconds = 0;
    std::uint64_t calls = 0;
    std::uint64_t gpu_bytes = 0;
  };

  Run run(double seconds);
  std::uint64_t repeat_calls(Caller& caller, double start, double seconds) const;
  void record(const Run& run);
  [[nodiscard]] double amount(const Run& run) const;

  Lab& lab_;
  const Stage& stage_;
  Contender contender_;
  std::vector<Job> jobs_;
  std::vector<std::unique_ptr<Caller>> callers_;
  double call_seconds_ = 0;
  std::vector<double> rates_;
  Run total_;
  Figure figure_;
};

}  // namespace gpucrypt::cli::bench
