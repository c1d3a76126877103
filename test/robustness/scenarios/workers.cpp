// How many threads we start, that they end when idle, and that they take no signal.
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

size_t worker_count() { return threads_named("gpucrypt-work").size(); }

// Workers start one by one as they are wanted, so this goes on for a while past the expected count.
int64_t count_workers_after_work(const Library& library, size_t expected) {
  const Sample sample("DES-EDE3-ECB", true, kSanitized ? 256 * kKiB : 4 * kMiB);
  int rounds_at_expected = 0;
  size_t most = 0;
  await("the workers to start", [&] {
    require_right(library, sample);
    most = std::max(most, worker_count());
    return most >= expected && ++rounds_at_expected == 4;
  });
  return int64_t(most);
}

void keep_first_cores(size_t count) {
  cpu_set_t allowed;
  require(sched_getaffinity(0, sizeof(allowed), &allowed) == 0, "our affinity");
  for (int core = CPU_SETSIZE - 1; size_t(CPU_COUNT(&allowed)) > count; --core) {
    CPU_CLR(core, &allowed);
  }
  require(sched_setaffinity(0, sizeof(allowed), &allowed) == 0, "a new affinity");
}

// The folder `root` stands in for /proc and /sys while the engine counts its cores.
SCENARIO(worker_count) {
  keep_first_cores(number_argument("cores"));
  const Library library("cpu");
  if (const std::string root = text_argument("root", ""); !root.empty()) {
    enter_private_mounts();
    for (const char* folder : {"/sys", "/proc"}) {
      require(mount((root + folder).c_str(), folder, nullptr, MS_BIND, nullptr) == 0, folder);
    }
    require_right(library, Sample("AES-128-ECB", true, 5 * kMiB));
    require(umount2("/proc", MNT_DETACH) == 0 && umount2("/sys", MNT_DETACH) == 0,
            "the real folders");
  }
  Record().add("workers", count_workers_after_work(library, number_argument("expected"))).print();
}

// Callers are kept inside their updates by a device that holds their kernels back.
SCENARIO(crowd) {
  const Library on_cpu("cpu");
  const Library on_gpu("gpu");
  const Sample small("AES-128-ECB", true, kKiB);
  const size_t others = number_argument("others");
  require(on_gpu.start_gpus(), "a GPU");
  DRIVER(standin_hold_launches)(true);
  auto callers = start_threads(others, [&](size_t /*index*/) { require_right(on_gpu, small); });
  await("the other callers", [&] { return DRIVER(standin_launches_held)() == others; });
  Record record;
  record.add("in_crowd", count_workers_after_work(on_cpu, number_argument("expected")));
  DRIVER(standin_hold_launches)(false);
  callers.clear();
  record.add("alone", count_workers_after_work(on_cpu, number_argument("threads") - 1)).print();
}

void start_all_kinds_of_thread(const Library& library) {
  const Sample sample("DES-EDE3-ECB", true, kMiB);
  const Library on_gpu("gpu");
  await("a worker and the wiper", [&] {
    require_right(on_gpu, Sample("AES-128-ECB", true, 16));
    require_right(library, sample);
    return worker_count() != 0 && !threads_named("gpucrypt-wipe").empty();
  });
}

SCENARIO(idle) {
  const Library library("cpu");
  for (int round = 0; round < 2; ++round) {
    start_all_kinds_of_thread(library);
    await("our threads to end", [] { return threads_named("gpucrypt-").empty(); });
    Record().add("round", round).print();
  }
}

// Sends signals to every thread, and prints the names of those that take any.
SCENARIO(signals) {
  static std::array<std::atomic<pid_t>, 1024> takers;
  static std::atomic<size_t> taken{0};
  const Library library("cpu");
  std::atomic<bool> is_over{false};
  const std::jthread control([&] {
    pthread_setname_np(pthread_self(), "control");
    await("the end", [&] { return is_over.load(); });
  });
  await("the control", [] { return !threads_named("control").empty(); });

  start_all_kinds_of_thread(library);
  const std::array signals = {SIGHUP,  SIGINT,  SIGTERM, SIGPIPE, SIGALRM,
                              SIGCHLD, SIGUSR1, SIGPROF, SIGRTMIN};
  const std::vector<ThreadInfo> threads = threads_named("");
  for (const int number : signals) {
    require(
        std::signal(number, [](int /*number*/) { takers[taken++ % takers.size()] = gettid(); }) !=
            SIG_ERR,
        "a handler");
    for (const ThreadInfo& thread : threads) {
      tgkill(getpid(), thread.id, number);
    }
  }
  await("this thread and the control to take theirs", [&] { return taken >= 2 * signals.size(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  for (const ThreadInfo& thread : threads) {
    Record()
        .add("thread", thread.name)
        .add("taken", std::count(takers.begin(), takers.end(), thread.id))
        .add("sent", signals.size())
        .print();
  }
  is_over = true;
}

}  // namespace
}  // namespace robustness
