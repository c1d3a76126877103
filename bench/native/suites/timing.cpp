// Fixed-against-random tests: does the time of a call on the GPU depend on its secrets?
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "bench/native/measure/clock.h"
#include "bench/native/report/text.h"
#include "bench/native/suites/suite.h"
#include "cli/common/error.h"

namespace gpucrypt::cli::bench {
namespace {

constexpr double kSeconds = 4;
constexpr double kThreshold = 4.5;
constexpr double kKeptFraction = 0.9;  // the slowest calls measure interruptions, not the cipher
constexpr std::size_t kSize = 8 * kMiB;
constexpr std::size_t kWarmUpCalls = 4;
constexpr std::size_t kLeastCalls = 40;
constexpr std::size_t kBlock = 16;
constexpr std::size_t kInputsPerClass = 256;
constexpr std::size_t kCallsPerPlacement = 512;

enum class Secret : std::uint8_t { kData, kKey };

struct Times {
  std::vector<double> fixed;
  std::vector<double> random;
};

// Both classes take the same steps, on the same buffers, before the clock starts. They differ only
// in the values of the secret. The fixed data is one block repeated, which in ECB has all threads
// look up the same table entries: the best case for a table that leaks.
class Experiment {
 public:
  Experiment(Resources& resources, const Load& load, const Workload& work, Secret secret)
      : resources_(resources),
        load_(load),
        allocator_(load.module.allocator()),
        secret_(secret),
        class_size_(work.size + kInputsPerClass * kBlock),
        inputs_(2 * class_size_),
        fixed_key_(random_bytes(work.cipher->key_size, 1)),
        memory_(allocator_, GpuBuffer::Kind::kDevice),
        job_{.work = work,
             .key = fixed_key_,
             .ivs = random_bytes(kIvStride, 2),
             .tags = std::vector<std::uint8_t>(kTagLength)} {
    repeat(random_bytes(kBlock, 3), 0, inputs_.size(), inputs_.data());
    if (secret == Secret::kData) {
      std::ranges::copy(random_bytes(class_size_, 4), &inputs_[class_size_]);
    }
    device_ = memory_.reserve(2 * work.size + inputs_.size());
    job_.in = device_;
    job_.out = device_ + work.size;
  }

  Times run(double seconds) {
    Times times;
    const double start = wall_seconds();
    for (std::size_t call = 0; call < kLeastCalls || wall_seconds() - start < seconds; ++call) {
      if (call % kCallsPerPlacement == 0) {
        swap_places();
      }
      const bool random = random_() % 2 == 1;
      const double time = time_call(random);
      if (call % kCallsPerPlacement >= kWarmUpCalls) {
        (random ? times.random : times.fixed).push_back(time);
      }
    }
    check_last_call();
    return times;
  }

 private:
  [[nodiscard]] std::uint8_t* on_device(std::size_t offset) const {
    return device_ + 2 * job_.work.size + (offset + rotation_) % inputs_.size();
  }

  // Where an input is copied from decides what the copy leaves in the GPU's cache. So that this
  // can't pass for a leak, the two classes take turns at each address.
  void swap_places() {
    rotation_ = class_size_ - rotation_;
    for (const std::size_t offset : {std::size_t{0}, class_size_}) {
      copy_memory(allocator_, on_device(offset), &inputs_[offset], class_size_);
    }
  }

  double time_call(bool random) {
    const std::array keys{fixed_key_, random_bytes(fixed_key_.size(), random_())};
    std::ranges::copy(keys.at(random && secret_ == Secret::kKey ? 1 : 0), job_.key.begin());
    offset_ = (random && secret_ == Secret::kData ? class_size_ : 0) +
              random_() % kInputsPerClass * kBlock;
    copy_memory(allocator_, device_, on_device(offset_), job_.work.size);
    const auto caller = load_.ciphers.start(job_);
    const double start = wall_seconds();
    caller->call();
    return wall_seconds() - start;
  }

  // Stock 3DES is too slow for the whole buffer; the other suites check every byte of it.
  void check_last_call() const {
    Job stock = job_;
    stock.work.memory = Memory::kOrdinary;
    stock.work.size = std::min(job_.work.size, job_.work.operation().is_des() ? 256 * kKiB : kSize);
    std::vector<std::uint8_t> expected(stock.work.size);
    std::vector<std::uint8_t> actual(stock.work.size);
    stock.in = &inputs_[offset_];
    stock.out = expected.data();
    resources_.stock().start(stock)->call();
    copy_memory(allocator_, actual.data(), job_.out, actual.size());
    if (actual != expected || job_.tags != stock.tags) {
      throw Error("wrong output: it differs from stock's");
    }
  }

  Resources& resources_;
  const Load& load_;
  const gpucrypt_allocator& allocator_;
  Secret secret_;
  std::size_t class_size_;
  std::vector<std::uint8_t> inputs_;  // the fixed class, then the random one
  std::vector<std::uint8_t> fixed_key_;
  GpuBuffer memory_;  // the input, the output, then a copy of inputs_
  Job job_;
  std::uint8_t* device_ = nullptr;
  std::size_t offset_ = 0;
  std::size_t rotation_ = 0;  // of the device's copy of inputs_
  std::mt19937_64 random_{5};
};

Finding judge(Times times, const std::string& name, bool control) {
  std::vector<double> all = times.fixed;
  all.insert(all.end(), times.random.begin(), times.random.end());
  const auto slow = [limit = quantile(all, kKeptFraction)](double time) { return time > limit; };
  std::erase_if(times.fixed, slow);
  std::erase_if(times.random, slow);
  const Moments same = moments_of(times.fixed);
  const Moments varied = moments_of(times.random);
  const double t = welch_t(same, varied);
  const bool leaks = !(std::abs(t) <= kThreshold);
  const char* verdict = leaks ? "LEAKS" : "no leak seen";
  if (control) {
    verdict = leaks ? "leaks, as the control must" : "no leak seen, so this test proves nothing";
  }
  return {.name = name,
          .text = "t = " + fixed(t, 1) + ", " + verdict + " (fixed " + fixed(same.mean * 1e6, 2) +
                  " µs, random " + fixed(varied.mean * 1e6, 2) + " µs, " +
                  count_of(same.count + varied.count, "call") + ")",
          .values = {{"t", t},
                     {"fixed_calls", static_cast<double>(same.count)},
                     {"fixed_mean", same.mean},
                     {"fixed_variance", same.variance},
                     {"random_calls", static_cast<double>(varied.count)},
                     {"random_mean", varied.mean},
                     {"random_variance", varied.variance}},
          .failed = leaks != control};
}

void test(Suite& suite, const Load& load, Workload work, Secret secret) {
  const bool control = &load == suite.resources().control();
  const std::string name = std::string(control ? "control, " : "") + work.cipher->name + " " +
                           std::string(name_of(work.direction)) +
                           (secret == Secret::kData ? ", data" : ", key");
  work.size = std::min(kSize, suite.settings().max_size);
  work.memory = Memory::kDevice;
  try {
    Experiment experiment(suite.resources(), load, work, secret);
    suite.add(judge(experiment.run(suite.seconds(kSeconds)), name, control));
  } catch (const std::exception& error) {
    suite.add({.name = name, .text = error.what(), .failed = true});
  }
}

}  // namespace

void run_timing(Suite& suite) {
  suite.begin(Layout::kList,
              "Calls through EVP on device memory get, in random order, a fixed or a random "
              "secret: the data, or the key. Without the slowest tenth of all calls, Welch's t "
              "compares the two mean times. Beyond ±4.5 the time depends on the secret. The "
              "control is a module built to leak, and must fail.");
  if (!suite.has_gpu()) {
    return;
  }
  const std::array<Workload, 4> subjects{{
      {.cipher = &find_cipher("AES-128-ECB")},
      {.cipher = &find_cipher("AES-128-ECB"), .direction = Direction::kDecrypt},
      {.cipher = &find_cipher("AES-256-GCM")},
      {.cipher = &find_cipher("DES-EDE3-ECB")},
  }};
  for (const Workload& work : subjects) {
    if (suite.admit(work)) {
      test(suite, suite.resources().gpu_load(), work, Secret::kData);
      test(suite, suite.resources().gpu_load(), work, Secret::kKey);
    }
  }
  if (const Load* control = suite.resources().control()) {
    test(suite, *control, subjects.front(), Secret::kData);
  } else {
    suite.skip("the control, for want of --control MODULE");
  }
}

}  // namespace gpucrypt::cli::bench
