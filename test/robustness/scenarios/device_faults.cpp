// Faults that the stand-in device injects.
#include <atomic>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/sweep.h"

namespace robustness {
namespace {

// `phase` is "start" to fail the calls that start the GPU, or "work" for those of a message.
SCENARIO(fail_each_call) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  const bool is_starting = text_argument("phase") == "start";
  const auto fail_call = DRIVER(standin_fail_call);
  const auto lift = [&] {
    fail_call(0);
    return std::string(DRIVER(standin_failed_call)());
  };
  sweep([&](uint64_t nth) {
    fail_call(is_starting ? nth : 0);
    library.start_gpus();
    fail_call(0);
    return report_with_fault(
        library, sample, [&] { fail_call(is_starting ? 0 : nth); }, lift);
  });
}

SCENARIO(lose_at_each_launch) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  sweep([&](uint64_t nth) {
    require(library.start_gpus(), "a GPU");
    const uint64_t fatal = DRIVER(standin_launches)() + nth;
    const auto lift = [&] {
      DRIVER(standin_lose_at_launch)(0);
      return std::string(DRIVER(standin_launches)() >= fatal ? "lost" : "");
    };
    return report_with_fault(
        library, sample,
        [&] {
          DRIVER(standin_lose_at_launch)
          (nth);
        },
        lift);
  });
}

// Callers that wait for a slot or a batch must hear of the loss too.
SCENARIO(lose_under_many_callers) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  require(library.start_gpus(), "a GPU");
  const size_t count = number_argument("threads");
  std::atomic<size_t> ready{0};
  DRIVER(standin_hold_launches)(true);
  DRIVER(standin_lose_at_launch)(1);
  const auto callers = start_threads(count, [&](size_t /*index*/) {
    Trial trial(library, sample, Placement::from_arguments());
    ++ready;
    await("the other callers", [&] { return ready == count; });
    report(library, trial.judge(trial.run()));
  });
  await("a launch", [] { return DRIVER(standin_launches_held)() != 0; });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // for the rest to queue up
  DRIVER(standin_hold_launches)(false);
}

SCENARIO(two_devices) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  const std::string devices = library.text(GPUCRYPT_PARAM_DEVICES);
  const auto launches_on = DRIVER(standin_launches_on);
  const uint64_t first = launches_on(0);
  const uint64_t second = launches_on(1);
  const Outcome outcome = try_sample(library, sample, Placement::from_arguments());
  report(library, outcome,
         Record()
             .add("devices", devices)
             .add("first", int64_t(launches_on(0) - first))
             .add("second", int64_t(launches_on(1) - second)));
}

}  // namespace
}  // namespace robustness
