// Whole runs of `openssl enc`, start-up included.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <thread>

#include "cli/bench/measure/child.h"
#include "cli/bench/measure/clock.h"
#include "cli/bench/report/text.h"
#include "cli/bench/suites/suite.h"
#include "cli/common/error.h"

namespace gpucrypt::cli::bench {
namespace {

constexpr std::size_t kLargeRuns = 3;
constexpr std::size_t kSmallRuns = 41;
constexpr std::size_t kMostStockDes = 8 * kMiB;

// The number after `label` in a JSON line or a /proc file, or 0.
double number_after(const std::string& text, const std::string& label) {
  const std::size_t found = text.find(label);
  return found == std::string::npos ? 0 : std::strtod(&text[found + label.size()], nullptr);
}

// `openssl enc` on the first `size` bytes of the prepared reference.
class Encryption {
 public:
  Encryption(Lab& lab, std::size_t size, const std::optional<Module::Options>& ours)
      : reference_(lab.reference()), size_(size) {
    const Job job = reference_.job(0);
    std::string key(2 * job.key.size() + 1, '\0');
    OPENSSL_buf2hexstr_ex(key.data(), key.size(), nullptr, job.key.data(), job.key.size(), '\0');
    key.pop_back();
    // With no config, stock is stock even where gpucrypt is the machine's preferred provider.
    command_ = {{"openssl", "enc", std::string("-") + job.work.cipher->name, "-nopad", "-K", key},
                {{"OPENSSL_CONF", "/dev/null"}}};
    if (ours) {
      command_.words.insert(command_.words.end(),
                            {"-provider-path", lab.module().path().parent_path(), "-provider",
                             GPUCRYPT_PROVIDER_NAME});
      for (const auto& [option, value] : *ours) {
        command_.variables[option_variable(option)] = value;
      }
    }
    input_.write({reference_.input(), size});
  }

  [[nodiscard]] const Command& command() const { return command_; }
  [[nodiscard]] double size() const { return static_cast<double>(size_); }

  [[nodiscard]] Outcome run() const {
    lseek(input_.descriptor(), 0, SEEK_SET);
    Outcome outcome = Child(command_, input_.descriptor()).wait();
    std::vector<unsigned char> piece(kMiB);
    std::size_t done = 0;
    while (const std::size_t length = outcome.output.read(piece)) {
      if (done + length > size_ ||
          std::memcmp(piece.data(), reference_.output(0) + done, length) != 0) {
        throw Error("wrong output: it differs from stock's");
      }
      done += length;
    }
    if (done != size_) {
      throw Error("wrong output: it is too short");
    }
    return outcome;
  }

 private:
  const Reference& reference_;
  std::size_t size_;
  Command command_;
  File input_ = memory_file();
};

// From the line that the stats option prints, which also proves that the provider ran.
double gpu_share(const Outcome& outcome) {
  const double gpu = number_after(outcome.messages, "\"gpu_bytes\":");
  const double cpu = number_after(outcome.messages, "\"cpu_bytes\":");
  if (gpu + cpu == 0) {
    throw Error("openssl didn't use gpucrypt");
  }
  return gpu / (gpu + cpu);
}

struct Runner {
  Figure figure;
  Encryption encryption;
  std::vector<double> rates{};

  void sample() {
    const Outcome outcome = encryption.run();
    rates.push_back(encryption.size() / outcome.seconds);
    figure.rate = spread_of(rates);
    figure.call_bytes = static_cast<std::size_t>(encryption.size());
    figure.checked = true;
    figure.busy_cores += outcome.cpu_seconds / outcome.seconds / kLargeRuns;
    figure.cpu_seconds_per_gb += outcome.cpu_seconds / (encryption.size() / kGigabyte) / kLargeRuns;
    if (figure.contender != "stock") {
      figure.gpu_share = gpu_share(outcome);
    }
  }
};

void run_large_file(Suite& suite, const Workload& work) {
  Lab& lab = suite.lab();
  std::vector<Runner> runners;
  runners.push_back({{"stock"}, {lab, std::min(work.size, kMostStockDes), std::nullopt}});
  runners.push_back(
      {{"auto"}, {lab, work.size, Module::Options{{"backend", "auto"}, {"stats", "1"}}}});
  if (lab.module().text(GPUCRYPT_PARAM_CPU_WIDTH) == "avx512") {
    const Module::Options avx2{{"backend", "cpu"}, {"cpu_width", "avx2"}, {"stats", "1"}};
    runners.push_back({{"cpu with AVX2"}, {lab, work.size, avx2}});
  }
  for (std::size_t round = 0; round < kLargeRuns; ++round) {
    for (Runner& runner : runners) {
      try {
        runner.sample();
      } catch (const std::exception& error) {
        runner.figure.error = error.what();
      }
    }
  }
  Row row{.work = work, .note = "openssl enc"};
  for (const Runner& runner : runners) {
    row.figures.push_back(runner.figure);
  }
  row.set_ratios();
  suite.add(std::move(row));
}

struct Footprint {
  double mib;
  double threads;
  bool cuda;
};

Footprint footprint_of(pid_t pid) {
  const auto read = [pid](const char* name) {
    std::ifstream file("/proc/" + std::to_string(pid) + "/" + name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  const std::string status = read("status");
  return {.mib = std::max(number_after(status, "VmHWM:"), number_after(status, "VmRSS:")) / kKiB,
          .threads = number_after(status, "Threads:"),
          .cuda = read("maps").find("/libcuda.") != std::string::npos};
}

// A child's peak memory as wait() reports it includes ours from before the exec. So we look at it
// alive instead, when it has encrypted its input and is waiting for more.
Footprint measure_footprint(const Encryption& encryption) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_system_error("can't make a pipe");
  }
  const File reading(ends[0], "a pipe");
  File writing(ends[1], "a pipe");
  Command command = encryption.command();
  command.words.insert(command.words.end(), {"-bufsize", std::to_string(kKiB)});
  Child child(command, reading.descriptor());
  writing.write(std::vector<unsigned char>(kKiB));
  const double deadline = wall_seconds() + 10;
  for (int unread = 1; unread != 0 && wall_seconds() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    ioctl(reading.descriptor(), FIONREAD, &unread);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Footprint footprint = footprint_of(child.pid());
  writing.close();
  child.wait();
  return footprint;
}

Finding measure_small_file(Lab& lab, const Workload& work, const std::string& name) {
  gpu_share(Encryption(lab, work.size, Module::Options{{"backend", "auto"}, {"stats", "1"}}).run());
  const Encryption stock(lab, work.size, std::nullopt);
  const Encryption ours(lab, work.size, Module::Options{{"backend", "auto"}});
  std::vector<double> stock_times;
  std::vector<double> our_times;
  for (std::size_t round = 0; round < kSmallRuns; ++round) {
    stock_times.push_back(stock.run().seconds * 1e3);
    our_times.push_back(ours.run().seconds * 1e3);
  }
  const Spread stock_ms = spread_of(stock_times);
  const Spread our_ms = spread_of(our_times);
  const Footprint before = measure_footprint(stock);
  const Footprint after = measure_footprint(ours);
  return {.name = name,
          .text = "stock " + rounded(stock_ms.median) + " ms " + spread_text(stock_ms) + " and " +
                  fixed(before.mib, 1) + " MiB; auto " + rounded(our_ms.median) + " ms " +
                  spread_text(our_ms) + " and " + fixed(after.mib, 1) + " MiB, " +
                  count_of(static_cast<std::uint64_t>(after.threads), "thread") +
                  (after.cuda ? ", CUDA loaded" : ", no CUDA"),
          .values = {{"stock_ms", stock_ms.median},
                     {"auto_ms", our_ms.median},
                     {"stock_mib", before.mib},
                     {"auto_mib", after.mib},
                     {"threads", after.threads},
                     {"cuda_loaded", after.cuda ? 1 : 0}}};
}

void run_small_file(Suite& suite, const Workload& work) {
  const std::string name = "a process, " + work.label();
  try {
    suite.add(measure_small_file(suite.lab(), work, name));
  } catch (const std::exception& error) {
    suite.add({.name = name, .text = error.what(), .failed = true});
  }
}

}  // namespace

void run_process(Suite& suite) {
  suite.begin(Layout::kBars,
              "Whole runs of the openssl command on the PATH, from and to files in memory, with no "
              "config file. Start-up is included, CUDA's too if it starts. Stock gets at most "
              "8 MiB of 3DES.");
  const auto run = [&](const char* cipher, std::size_t size, auto& measure_file) {
    if (const auto work = suite.admit({.cipher = &find_cipher(cipher), .size = size})) {
      suite.lab().reference().prepare(*work);
      measure_file(suite, *work);
    }
  };
  run("DES-EDE3-ECB", 256 * kMiB, run_large_file);
  run("DES-EDE3-ECB", kKiB, run_small_file);
  run("AES-128-ECB", kKiB, run_small_file);
}

}  // namespace gpucrypt::cli::bench
