// Preloaded by the tests to make the file system misbehave. FILE_FAULTS holds any of:
//
//   no-tmpfile   refuse O_TMPFILE, as NFS does
//   full         pwrite() finds no space past the first MiB of a file
//   corrupt      pwrite() stores a wrong bit
//   sync         fsync() fails
//   die          the third linkat(), which names an output, is met with SIGKILL
//   no-threads   creating a thread aborts the process
//
// FILE_SIGNAL="CALL COUNT SIGNAL" sends the process a signal just before its COUNTth use of a call
// that changes a folder or an owner. CALL is the call's name, or "any".
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>

namespace {

bool has_fault(const char* name) {
  const char* faults = std::getenv("FILE_FAULTS");
  return faults != nullptr && std::strstr(faults, name) != nullptr;
}

template <typename Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int fail_with(int code) {
  errno = code;
  return -1;
}

void signal_if_due(const std::string& call) {
  static std::atomic<int> calls;
  const char* order = std::getenv("FILE_SIGNAL");
  std::string wanted;
  int count = 0;
  int signal = 0;
  std::istringstream(order != nullptr ? order : "") >> wanted >> count >> signal;
  if ((wanted == call || wanted == "any") && ++calls == count) {
    kill(getpid(), signal);
  }
}

template <typename Function, typename... Arguments>
int step(Function* ours, const char* name, Arguments... arguments) {
  signal_if_due(name);
  return real(ours, name)(arguments...);
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

int open(const char* path, int flags, ...) {
  const bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
  va_list rest;
  va_start(rest, flags);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started just above.
  const mode_t mode = nameless || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return nameless && has_fault("no-tmpfile") ? fail_with(EOPNOTSUPP)
                                             : openat(AT_FDCWD, path, flags, mode);
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
  if (has_fault("full") && offset + static_cast<off_t>(size) > 1 << 20) {
    return fail_with(ENOSPC);
  }
  std::string bytes(static_cast<const char*>(data), size);
  if (has_fault("corrupt") && size > 1000) {
    bytes[500] ^= 1;
  }
  return real(pwrite, "pwrite")(descriptor, bytes.data(), size, offset);
}

int fsync(int descriptor) {
  return has_fault("sync") ? fail_with(EIO) : real(fsync, "fsync")(descriptor);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  static std::atomic<int> calls;
  if (has_fault("die") && ++calls == 3) {
    kill(getpid(), SIGKILL);
  }
  return step(linkat, "linkat", from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept { return step(rename, "rename", from, to); }

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  return step(renameat2, "renameat2", from_folder, from, to_folder, to, flags);
}

int unlink(const char* path) noexcept { return step(unlink, "unlink", path); }

int fchown(int descriptor, uid_t owner, gid_t group) noexcept {
  return step(fchown, "fchown", descriptor, owner, group);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  if (has_fault("no-threads")) {
    std::abort();
  }
  return real(pthread_create, "pthread_create")(thread, attributes, start, argument);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
