// Threads, forks and random work, checked against stock, with an eye on memory:
//
//   robustness soak seconds=180 [threads=16] [size=33554432] [forks=1] [seed=1]
//
// It prints a line for each stretch of the run and a summary, and fails on any mismatch or growth.
#include <malloc.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <random>

#include "test/robustness/harness/cuda_memory.h"
#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

struct Footprint {
  static Footprint measure(const Library& library) {
    malloc_trim(0);
    Footprint now = {resident_bytes(), heap_bytes_in_use(), 0,
                     library.counter(GPUCRYPT_PARAM_PINNED_BYTES), open_file_count()};
    for (const CudaAllocation& allocation : find_cuda_allocations()) {
      now.cuda += int64_t(allocation.size);
    }
    return now;
  }

  Record record() const {
    return Record()
        .add("resident", resident)
        .add("heap", heap)
        .add("cuda", cuda)
        .add("slots", slots)
        .add("files", files);
  }

  // The pool of slots may fill up late. Each has two device buffers beside its pinned one.
  std::string growth_since(const Footprint& earlier) const {
    const int64_t new_slots = slots - earlier.slots;
    std::string grown;
    grown += resident - earlier.resident > int64_t{16 * kMiB} + 4 * new_slots ? "resident " : "";
    grown += heap - earlier.heap > int64_t{kMiB} + new_slots / 8 ? "heap " : "";
    grown += cuda - earlier.cuda > 4 * new_slots ? "cuda " : "";
    grown += files > earlier.files && new_slots == 0 ? "files " : "";
    return grown;
  }

  int64_t resident;
  int64_t heap;
  int64_t cuda;
  int64_t slots;
  int64_t files;
};

class Soak {
 public:
  void run() {
    constexpr int kStretches = 10;
    constexpr int kWarmUpStretches = 3;
    const std::chrono::duration<double> length(std::stod(text_argument("seconds")) / kStretches);
    require(required_.start_gpus(), "a GPU");
    Footprint settled{};
    std::string grown;
    for (int stretch = 1; stretch <= kStretches; ++stretch) {
      run_stretch(length);
      // A sanitizer's own memory would drown ours. It looks for leaks itself.
      const Footprint now = kSanitized ? Footprint{} : Footprint::measure(required_);
      Record().add("stretch", stretch).add("messages", messages_).add(now.record()).print();
      settled = stretch <= kWarmUpStretches ? now : settled;
      grown = now.growth_since(settled);
    }
    Record summary = required_.status();
    summary.add("messages", messages_).add("forks", forks_).add("mismatches", mismatches_);
    summary.add("grown", grown).print();
    require(mismatches_ == 0, "no mismatch");
    require(grown.empty(), "no growth");
    require(required_.counter(GPUCRYPT_PARAM_GPU_FAILURES) == 0, "no GPU failure");
  }

 private:
  // New threads each time, so that whatever a thread leaves behind adds up.
  void run_stretch(std::chrono::duration<double> length) {
    const auto end = std::chrono::steady_clock::now() + length;
    const auto has_time = [&] { return std::chrono::steady_clock::now() < end; };
    const auto callers = start_threads(number_argument("threads", "16"), [&](size_t /*index*/) {
      do {
        mismatches_ += try_random_message(next_seed_++, false) ? 0 : 1;
        ++messages_;
      } while (has_time());
    });
    if (const size_t leak = number_argument("leak", "0"); leak != 0) {
      leaked_.emplace_back(leak, 1);
    }
    for (bool forking = number_argument("forks", "1") != 0; forking; forking = has_time()) {
      const uint64_t seed = next_seed_++;
      const pid_t child = start_child([&] { return try_random_message(seed, true) ? 0 : 1; });
      mismatches_ += await_child(child) == 0 ? 0 : 1;
      ++forks_;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  bool try_random_message(uint64_t seed, bool in_child) const {
    std::mt19937_64 random(seed);
    const std::string cipher = Library::cipher_names()[random() % Library::cipher_names().size()];
    const bool encrypt = random() % 2 == 0;
    const bool is_serial = encrypt && (cipher.ends_with("CBC") || cipher.ends_with("CFB"));
    const Memory memory = in_child || random() % 2 == 0 ? Memory::ordinary
                          : random() % 3 != 0           ? Memory::pinned
                                                        : Memory::device;
    const Placement placement = {memory, random() % 2 == 0};

    // Every order of magnitude is as likely as another.
    const size_t longest = is_serial ? std::min(longest_, 64 * kKiB) : longest_;
    const size_t halvings =
        std::uniform_int_distribution<size_t>(0, std::bit_width(longest / 512))(random);
    size_t size = std::uniform_int_distribution<size_t>(1, longest >> halvings)(random);
    size_t update_size = size / (1 + random() % 3) + 1;
    if (cipher.ends_with("ECB") || cipher.ends_with("CBC") || memory == Memory::device) {
      size = (size + 15) / 16 * 16;
      update_size = (update_size + 15) / 16 * 16;
    }

    const Sample sample(cipher, encrypt, size, seed);
    Trial trial(in_child || random() % 2 == 0 ? automatic_ : required_, sample, placement);
    const Outcome outcome = trial.judge(trial.run(update_size));
    if (!outcome.is_right()) {
      outcome.record()
          .add("seed", int64_t(seed))
          .add("cipher", cipher)
          .add("size", int64_t(size))
          .print();
    }
    return outcome.is_right();
  }

  const Library automatic_{"auto"};
  const Library required_{"gpu"};
  const size_t longest_ = number_argument("size", "33554432");
  std::atomic<uint64_t> next_seed_{number_argument("seed", "1") << 32};
  std::atomic<int64_t> messages_{0};
  std::atomic<int64_t> mismatches_{0};
  int64_t forks_ = 0;
  std::vector<Bytes> leaked_;  // on request, to show that growth is noticed
};

SCENARIO(soak) {
  // Left to adapt, the allocator keeps tens of megabytes of our own freed buffers resident.
  mallopt(M_MMAP_THRESHOLD, 128 * kKiB);
  disable_openssl_cleanup();
  Library::stock();
  Soak().run();
}

}  // namespace
}  // namespace robustness
