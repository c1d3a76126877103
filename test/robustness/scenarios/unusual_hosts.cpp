// Programs that do something unusual with their threads, and work with stock.
#include <openssl/rand.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <csignal>
#include <cstring>

#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

// Works until some worker satisfies the condition.
void work_until_a_worker(const Library& library, const char* what,
                         const std::function<bool(pid_t)>& condition) {
  const Sample sample("AES-128-ECB", true, 8 * kMiB);
  await(what, [&] {
    require_right(library, sample);
    return std::ranges::any_of(threads_named("gpucrypt-work"),
                               [&](const ThreadInfo& thread) { return condition(thread.id); });
  });
}

void start_a_worker(const Library& library) {
  work_until_a_worker(library, "a worker", [](pid_t /*worker*/) { return true; });
}

// The process ends when its last thread does.
SCENARIO(main_thread_exits) {
  disable_openssl_cleanup();
  static const Library& library = *new Library;
  start_a_worker(library);
  library.status().print();
  pthread_exit(nullptr);
}

// Only a process with one thread may enter a user namespace.
SCENARIO(enters_user_namespace) {
  if (await_child(start_child([] { return unshare(CLONE_NEWUSER) == 0 ? 0 : 1; })) != 0) {
    skip("needs user namespaces");
  }
  const Library library;
  start_a_worker(library);
  await("unshare() to succeed", [] { return unshare(CLONE_NEWUSER) == 0; });
  library.status().print();
}

// As a garbage collector or a checkpointing library does, to learn which pages are written.
SCENARIO(output_is_write_protected) {
  static std::atomic<int> faults_on_workers{0};
  constexpr size_t kPage = 64 * kKiB;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int /*number*/, siginfo_t* info, void* /*context*/) {
    auto* page = static_cast<char*>(info->si_addr) - uintptr_t(info->si_addr) % kPage;
    mprotect(page, kPage, PROT_READ | PROT_WRITE);
    faults_on_workers += gettid() != getpid() ? 1 : 0;
  };
  require(sigaction(SIGSEGV, &action, nullptr) == 0, "a handler");
  const Library library;
  const Sample sample("AES-128-CTR", true, 8 * kMiB);
  auto* output = static_cast<uint8_t*>(std::aligned_alloc(kPage, sample.output.size()));
  await("a worker to fault", [&] {
    require(mprotect(output, sample.output.size(), PROT_READ) == 0, "protection");
    require(update(sample.start(library), output, sample.input.data(), sample.input.size()) &&
                std::memcmp(output, sample.output.data(), sample.output.size()) == 0,
            "the right bytes");
    return faults_on_workers != 0;
  });
  std::free(output);
  library.status().print();
}

int cores_of(pid_t thread) {
  cpu_set_t cpus{};
  sched_getaffinity(thread, sizeof(cpus), &cpus);
  return CPU_COUNT(&cpus);
}

SCENARIO(first_caller_is_pinned) {
  const Library library;
  const int cores = cores_of(0);
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof(one), &one) == 0, "a new affinity");
    work_until_a_worker(library, "a worker on all cores",
                        [&](pid_t worker) { return cores_of(worker) == cores; });
  }).join();
  library.status().print();
}

SCENARIO(first_caller_is_nice) {
  const Library library;
  const int usual = getpriority(PRIO_PROCESS, 0);
  if (usual == 19) {
    skip("needs to start below nice 19");
  }
  std::jthread([&] {
    require(setpriority(PRIO_PROCESS, 0, 19) == 0, "a new priority");
    start_a_worker(library);
  }).join();
  work_until_a_worker(library, "a worker of this thread's priority",
                      [&](pid_t worker) { return getpriority(PRIO_PROCESS, worker) == usual; });
  library.status().print();
}

SCENARIO(small_stack) {
  static const Library library;
  static const Sample sample = Sample::from_arguments();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstacksize(&attributes, 16 * kKiB) != 0) {
    skip("needs a system whose threads may have a stack of 16 KiB");
  }
  pthread_t thread{};
  const auto work = [](void* /*argument*/) -> void* {
    require_right(library, sample);
    return nullptr;
  };
  require(pthread_create(&thread, &attributes, work, nullptr) == 0, "a thread");
  pthread_join(thread, nullptr);
  library.status().print();
}

// All are alive at once, so each needs a tally of its own.
SCENARIO(many_callers) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  const size_t count = number_argument("callers");
  std::barrier together{ptrdiff_t(count)};
  start_threads(count, [&](size_t /*index*/) {
    require_right(library, sample);
    together.arrive_and_wait();
    require_right(library, sample);
  });
  library.status().print();
}

// As in a server whose config prefers us: OpenSSL's generator then runs on our AES.
SCENARIO(random_bytes_after_fork) {
  const Library library;
  const auto random_bytes = [&] {
    std::array<uint8_t, 64> bytes{};
    require(RAND_bytes(bytes.data(), bytes.size()) == 1, "random bytes");
    library.status().print();
    return 0;
  };
  random_bytes();
  require(await_child(start_child([&] {
            random_bytes();
            report(library, try_sample(library, Sample("AES-128-CTR", true, kMiB)));
            return 0;
          })) == 0,
          "the child to succeed");
}

}  // namespace
}  // namespace robustness
