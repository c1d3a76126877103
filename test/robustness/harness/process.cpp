#include "test/robustness/harness/process.h"

#include <dirent.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace robustness {
namespace {

constexpr unsigned kSecondsUntilHung = 60;

std::vector<std::string> numbered_entries(const char* path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path);
  require(folder != nullptr, path);
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') {
      names.emplace_back(entry->d_name);
    }
  }
  closedir(folder);
  return names;
}

}  // namespace

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<ThreadInfo> threads_named(const char* prefix) {
  std::vector<ThreadInfo> threads;
  for (const std::string& id : numbered_entries("/proc/self/task")) {
    const std::string name = read_file("/proc/self/task/" + id + "/comm");
    if (!name.empty() && name.starts_with(prefix)) {
      threads.push_back({std::stoi(id), name.substr(0, name.find('\n'))});
    }
  }
  return threads;
}

std::vector<Mapping> mappings() {
  std::vector<Mapping> all;
  std::istringstream lines(read_file("/proc/self/maps"));
  for (std::string line; std::getline(lines, line);) {
    char* rest = nullptr;
    const uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const uintptr_t end = std::strtoull(rest + 1, &rest, 16);
    all.push_back({begin, end, rest[2] == 'w', rest + std::strcspn(rest, "/[")});
  }
  return all;
}

int64_t open_file_count() { return int64_t(numbered_entries("/proc/self/fd").size()); }

int64_t resident_bytes() {
  const std::string pages = read_file("/proc/self/statm");
  return std::stoll(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE);
}

int64_t heap_bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return int64_t(heap.uordblks + heap.hblkhd);
}

pid_t start_child(const std::function<int()>& body) {
  const pid_t child = fork();
  require(child >= 0, "a fork");
  if (child == 0) {
    alarm(kSecondsUntilHung);
    std::exit(body());
  }
  return child;
}

int await_child(pid_t child) {
  int status = 0;
  require(waitpid(child, &status, 0) == child, "a child to wait for");
  if (WIFSIGNALED(status)) {
    fail(WTERMSIG(status) == SIGALRM ? "a child hung"
                                     : std::string("a child died: ") + strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status);
}

std::vector<std::jthread> start_threads(size_t count, const std::function<void(size_t)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    threads.emplace_back(body, index);
  }
  return threads;
}

void disable_openssl_cleanup() {
#ifdef OPENSSL_INIT_NO_ATEXIT
  require(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1, "OpenSSL to start");
#endif
}

void enter_private_mounts() {
  if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    skip(std::string("needs a private mount namespace: ") + std::strerror(errno));
  }
}

}  // namespace robustness
