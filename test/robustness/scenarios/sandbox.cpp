// Seccomp filters on this process, as a sandboxed program would have.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstring>
#include <sstream>

#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

void filter_calls(std::initializer_list<uint32_t> listed, uint32_t if_listed, uint32_t otherwise) {
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t number : listed) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, if_listed));
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, otherwise));
  const sock_fprog program = {uint16_t(code.size()), code.data()};
  const rlimit no_core = {0, 0};
  if (setrlimit(RLIMIT_CORE, &no_core) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    skip(std::string("needs seccomp: ") + std::strerror(errno));
  }
}

// Every AES cipher both ways, from its first update on. A system call ends the process with SIGSYS.
SCENARIO(without_system_calls) {
  const Library library("auto");
  if (number_argument("awake") != 0) {
    require(library.start_gpus(), "a GPU");
  }
  const size_t size = number_argument("size");
  const Buffer data(library, Placement::from_arguments().memory, size);
  data.write(pattern(size, 0), 0);
  std::vector<Context> contexts;
  for (const std::string cipher : Library::cipher_names()) {
    for (const bool encrypt : {true, false}) {
      if (cipher.starts_with("AES")) {
        contexts.push_back(Sample(cipher, encrypt, 16).start(library));
      }
    }
  }

  filter_calls({SYS_write, SYS_exit_group}, SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
  int64_t bytes = 0;
  for (const Context& context : contexts) {
    for (const size_t length : {size, size_t{16}, size_t{1000}, 16 * kKiB + 24, size}) {
      int written = 0;
      require(EVP_CipherUpdate(context.get(), data.data(), &written, data.data(),
                               int(length) / 16 * 16) == 1,
              "an update");
      bytes += written;
    }
  }
  Record().add("bytes", bytes).add("counted", library.counter(GPUCRYPT_PARAM_CPU_BYTES)).print();
  _exit(0);
}

// Makes contexts and ciphers `size` bytes with each, `times` over, under a filter that allows only
// what malloc() may need. With `forked`, the parent has done bulk work first. It ends by exit(), so
// that the line of `stats` is written under the filter too.
SCENARIO(sandboxed_from_the_start) {
  disable_openssl_cleanup();
  const Library library;
  const Sample sample = Sample::from_arguments();
  const auto work = [&] {
    filter_calls(
        {SYS_write, SYS_exit_group, SYS_getpid, SYS_brk, SYS_mmap, SYS_munmap, SYS_rt_sigprocmask},
        SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
    for (size_t time = 0; time < number_argument("times", "1"); ++time) {
      require_right(library, sample, Placement::from_arguments());
    }
    library.status().print();
    std::exit(0);
    return 0;
  };
  if (number_argument("forked", "0") == 0) {
    work();
  }
  require_right(library, Sample("AES-128-CTR", true, 5 * kMiB));
  _exit(await_child(start_child(work)));
}

// Becomes `command`, whose words are separated by tabs. Starting a thread ends it with SIGSYS.
SCENARIO(without_threads) {
  std::vector<std::string> words;
  std::istringstream command(text_argument("command"));
  for (std::string word; std::getline(command, word, '\t');) {
    words.push_back(word);
  }
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) {
    pointers[index] = words[index].data();
  }
  filter_calls({SYS_clone, SYS_clone3}, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW);
  execv(words.at(0).c_str(), pointers.data());
  fail("can't run " + words[0]);
}

}  // namespace
}  // namespace robustness
