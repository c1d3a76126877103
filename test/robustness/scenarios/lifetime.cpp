// Loading, unloading and exiting.
#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

SCENARIO(reload) {
  const Sample sample = Sample::from_arguments();
  for (size_t round = 0; round < number_argument("rounds"); ++round) {
    Record record;
    {
      const Library library;
      record = try_sample(library, sample).record().add(library.status());
    }
    record.add("heap", heap_bytes_in_use()).add("files", open_file_count());
    record.add("threads", int64_t(threads_named("").size())).print();
  }
}

// Loads come and go in some threads while others work, each in a library context of its own.
SCENARIO(many_libraries) {
  const Sample sample = Sample::from_arguments();
  const Library lasting;
  start_threads(number_argument("threads"), [&](size_t index) {
    for (size_t round = 0; round < number_argument("rounds"); ++round) {
      if (index % 2 == 0) {
        require_right(lasting, sample);
      } else {
        require_right(Library(), sample);
      }
    }
  });
  report(lasting, try_sample(lasting, sample));
}

// None of our calls acts on a cancellation, which waits for the thread's own next chance.
SCENARIO(cancelled) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  Outcome outcome;
  library.start_gpus();
  std::thread([&] {
    pthread_cancel(pthread_self());
    outcome = try_sample(library, sample, Placement::from_arguments());
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  report(library, outcome);
}

// A call that the exit cuts short may fail, but must not be wrong.
SCENARIO(exit_in_flight) {
  disable_openssl_cleanup();
  static const auto& library = *new Library;
  static const auto& sample = *new Sample(Sample::from_arguments());
  static std::atomic<int> updates{0};
  library.start_gpus();
  // Enough that some are waiting for a slot or in a batch.
  for (int index = 0; index < 8; ++index) {
    std::thread([] {
      for (;; ++updates) {
        require(try_sample(library, sample).verdict != "wrong", "no wrong bytes");
      }
    }).detach();
  }
  await("updates on the GPU",
        [] { return updates >= 8 && library.counter(GPUCRYPT_PARAM_GPU_BYTES) != 0; });
  library.status().print();
}

// `from` says which thread exits: the "waker", whose work woke the GPU, or the provider's "loader".
SCENARIO(exit_while_waking) {
  const Library library("auto");
  const Sample sample = Sample::from_arguments();
  const auto wake = [&] {
    await("the GPU to wake", [&] {
      require_right(library, sample);
      return library.text(GPUCRYPT_PARAM_GPU_STATE) != "asleep";
    });
  };
  if (text_argument("from") == "waker") {
    wake();
  } else {
    std::atomic<bool> has_woken{false};
    std::thread([&] {
      wake();
      for (has_woken = true;;) {
        std::this_thread::sleep_for(std::chrono::seconds(1));
      }
    }).detach();
    await("the other thread", [&] { return has_woken.load(); });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(number_argument("delay_ms")));
  library.status().print();
  std::exit(0);
}

// Exit handlers that were registered before ours run after the GPU has been given up.
SCENARIO(work_in_exit_handler) {
  disable_openssl_cleanup();
  static const auto& automatic = *new Library("auto");
  static const auto& required = *new Library("gpu");
  static const auto& sample = *new Sample(Sample::from_arguments());
  const auto work = [] {
    report(automatic, try_sample(automatic, sample));
    report(required, try_sample(required, sample));
  };
  require(std::atexit(work) == 0, "an exit handler");
  require_right(required, sample);
}

// The leak checker's control.
SCENARIO(leak_contexts) {
  const Library library;
  const Sample sample = Sample::from_arguments();
  start_threads(2, [&](size_t /*index*/) {
    require(sample.start(library).release() != nullptr, "a context");
  });
}

SCENARIO(many_threads) {
  const Library library;
  const size_t size = number_argument("size");
  const size_t count = number_argument("threads");
  std::atomic<size_t> ready{0};
  start_threads(count, [&](size_t index) {
    const auto names = Library::cipher_names();
    const Sample sample(names[index % names.size()], false, size + 16 * index, index);
    ++ready;
    await("the other threads", [&] { return ready == count; });
    require_right(library, sample, {Memory::ordinary, false});
    require_right(library, sample, {Memory::ordinary, true});
  });
  library.status().print();
}

}  // namespace
}  // namespace robustness
