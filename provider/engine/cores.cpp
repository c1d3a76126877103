#include "provider/engine/cores.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <string>

namespace gpucrypt {
namespace {

// Empty if it can't be read.
std::string read_small_file(const std::string& path) {
  std::array<char, 4096> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return "";
  }
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), size_t(std::max<ssize_t>(size, 0))};
}

// From "QUOTA PERIOD" in microseconds. No limit is spelled "max" or "-1".
long cores_in_quota(const std::string& text) {
  char* rest = nullptr;
  const long quota = std::strtol(text.c_str(), &rest, 10);
  const long period = std::strtol(rest, nullptr, 10);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

// The tightest quota of a cgroup and its ancestors, in either version's layout.
long cores_in_cgroup(std::string path) {
  long cores = LONG_MAX;
  for (;; path.erase(path.rfind('/'))) {
    const std::string old_folder = "/sys/fs/cgroup/cpu" + path;
    cores = std::min({cores, cores_in_quota(read_small_file("/sys/fs/cgroup" + path + "/cpu.max")),
                      cores_in_quota(read_small_file(old_folder + "/cpu.cfs_quota_us") +
                                     read_small_file(old_folder + "/cpu.cfs_period_us"))});
    if (path.find('/') == std::string::npos) {
      return cores;
    }
  }
}

}  // namespace

unsigned usable_cores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  return within_cpu_quota(known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
}

unsigned within_cpu_quota(long cores) {
  const std::string lines = "\n" + read_small_file("/proc/self/cgroup");
  for (const std::string marker : {"\n0::", ":cpu:", ":cpu,cpuacct:"}) {
    if (const size_t found = lines.find(marker); found != std::string::npos) {
      const size_t start = found + marker.size();
      cores =
          std::min(cores, cores_in_cgroup(lines.substr(start, lines.find('\n', start) - start)));
    }
  }
  return unsigned(std::max(cores, 1L));
}

}  // namespace gpucrypt
