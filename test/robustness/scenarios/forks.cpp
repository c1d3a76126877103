// Forks before, while and after the GPU starts, with other threads in mid-update.
#include <atomic>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

bool has_loaded_driver() {
  return read_file("/proc/self/maps").find("libcuda.so") != std::string::npos;
}

// Each child prints its outcome under `auto`. The first `gpu_children` then try `gpu` too.
SCENARIO(forks) {
  disable_openssl_cleanup();
  const Library on_cpu("cpu");
  const Library automatic("auto");
  const Library required("gpu");
  const size_t size = number_argument("size");
  const std::vector<Sample> samples = {{"DES-EDE3-CBC", false, size},
                                       {"AES-128-CTR", true, size},
                                       {"AES-192-ECB", true, size},
                                       {"AES-256-GCM", true, size}};
  const Sample small("AES-128-CBC", false, 68 * kKiB);  // but not so small that a child may keep it
  const Sample shared("DES-EDE3-ECB", true, 512 * kKiB);
  const std::string when = text_argument("when");

  if (when == "after") {
    require_right(required, small);
  } else if (when == "after_host") {
    enter_primary_context();
  }
  // The even threads keep the workers busy, and the odd ones the GPU, which they also start.
  const bool may_use_gpu = when == "during" || when == "after";
  std::atomic<bool> stop{false};
  std::atomic<size_t> running{0};
  auto busy = start_threads(number_argument("busy"), [&](size_t index) {
    const bool on_gpu = may_use_gpu && index % 2 == 1;
    require_right(on_cpu, small);
    for (++running; !stop; std::this_thread::sleep_for(std::chrono::microseconds(500))) {
      require_right(on_gpu ? required : on_cpu, on_gpu ? small : shared);
    }
  });
  await("busy threads", [&] { return running == busy.size(); });
  if (when == "during") {
    await("the start of CUDA", has_loaded_driver);
  }

  std::vector<pid_t> children;
  for (size_t index = 0; index < number_argument("children"); ++index) {
    children.push_back(start_child([&] {
      const Outcome outcome = try_sample(automatic, samples[index % samples.size()]);
      report(automatic, outcome, Record().add("who", "auto"));
      if (index < number_argument("gpu_children")) {
        report(required, try_sample(required, small), Record().add("who", "gpu"));
      }
      return 0;
    }));
  }
  stop = true;
  for (const pid_t child : children) {
    require(await_child(child) == 0, "a child's success");
  }
  busy.clear();
  report(required, try_sample(required, small), Record().add("who", "parent"));
}

}  // namespace
}  // namespace robustness
