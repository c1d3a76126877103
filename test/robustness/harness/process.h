// This process's threads, memory and children.
#pragma once

#include <sys/types.h>

#include <thread>
#include <vector>

#include "test/robustness/harness/scenario.h"

namespace robustness {

struct ThreadInfo {
  pid_t id;
  std::string name;
};
std::vector<ThreadInfo> threads_named(const char* prefix);

struct Mapping {
  uintptr_t begin;
  uintptr_t end;
  bool is_writable;
  std::string path;
};
std::vector<Mapping> mappings();

std::string read_file(const std::string& path);
int64_t open_file_count();
int64_t resident_bytes();
int64_t heap_bytes_in_use();

// The child leaves through exit(), with the status that `body` returns, or dies if it hangs.
pid_t start_child(const std::function<int()>& body);
// Fails unless the child exited by itself.
int await_child(pid_t child);

// Runs body(index) on so many threads. Destruction joins them.
std::vector<std::jthread> start_threads(size_t count, const std::function<void(size_t)>& body);

// OpenSSL's own exit handler is safe only where no other thread is, or was at a fork, inside it.
void disable_openssl_cleanup();

// Later mounts are seen by this process alone. Skips the scenario where that isn't allowed.
void enter_private_mounts();

}  // namespace robustness
