// Makes each step of some work fail in turn, each in a process of its own.
#pragma once

#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {

// attempt(nth) returns whether there was an nth step to fail, so the last runs undisturbed.
inline void sweep(const std::function<bool(uint64_t nth)>& attempt) {
  constexpr int kNothingFailed = 3;
  const uint64_t stride = number_argument("stride", "1");
  for (uint64_t nth = 1;; nth += stride) {
    const int status = await_child(start_child([&] { return attempt(nth) ? 0 : kNothingFailed; }));
    if (status == kNothingFailed) {
      return;
    }
    if (status != 0) {
      fail("the failure of step " + std::to_string(nth) + " ended its process");
    }
  }
}

// Reports a trial that had a fault, which lift() ends and names. If it failed with its input
// intact, it is tried again. Then comes a fresh message. Returns whether the fault struck.
inline bool report_with_fault(const Library& library, const Sample& sample,
                              const std::function<void()>& arm,
                              const std::function<std::string()>& lift) {
  const Placement placement = Placement::from_arguments();
  Trial trial(library, sample, placement);
  arm();
  // In two updates, so that the second depends on the state that the first leaves.
  const size_t half = sample.input.size() / 32 * 16 + 16;
  const bool succeeded = trial.run(half);
  const std::string fault = lift();
  Record record = trial.judge(succeeded).record().add(library.status()).add("fault", fault);
  if (!succeeded && !placement.in_place) {
    record.add("retry", trial.judge(trial.run(half)).verdict);
  }
  record.add("afterwards", try_sample(library, Sample("AES-128-CTR", true, 80 * kKiB)).verdict)
      .print();
  return !fault.empty();
}

}  // namespace robustness
