// What is left of a key and its plaintext once they are done with.
#include <ucontext.h>

#include <algorithm>
#include <sstream>

#include "test/robustness/harness/secret_search.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

// Encrypts the plaintext and decrypts it again, and leaves no copy of its own.
class SecretWork {
 public:
  SecretWork(const Library& library, const SecretSearch& search, const std::string& cipher)
      : search_(search), cipher_(library.cipher(cipher)), data_(library, Memory::ordinary, size_) {}

  // Far down the stack, where the search's own calls won't write over what it leaves.
  __attribute__((noinline)) bool run() {
    std::array<uint8_t, 64 * kKiB> gap;
    explicit_bzero(gap.data(), gap.size());
    const std::array<uint8_t, 16> iv{};
    std::array<uint8_t, 32> key{};
    search_.key.fill(key.data(), key.size());
    search_.plaintext.fill(data_.data(), size_);
    bool succeeded = true;
    for (size_t pass = 0; pass < contexts_.size(); ++pass) {
      contexts_[pass] = start_context(cipher_, key.data(), iv.data(), pass == 0);
    }
    for (const Context& context : contexts_) {
      succeeded &= update(context, data_.data(), data_.data(), size_);
    }
    explicit_bzero(key.data(), key.size());
    explicit_bzero(data_.data(), size_);
    return succeeded;
  }

  void free_contexts() { contexts_ = {}; }

 private:
  const size_t size_ = number_argument("size");
  const SecretSearch& search_;
  const EVP_CIPHER* cipher_;
  Buffer data_;
  std::array<Context, 2> contexts_;
};

std::vector<std::string> cipher_arguments() {
  std::vector<std::string> names;
  std::istringstream list(text_argument("ciphers"));
  for (std::string name; std::getline(list, name, ',');) {
    names.push_back(name);
  }
  return names;
}

// The control of every search. It is repeated because the slots may go idle first.
void await_secrets_in_slots(SecretWork& work, SecretSearch& search) {
  await("the search to find secrets in busy slots", [&] {
    require(work.run(), "an update");
    const std::string found = search.in_slots();
    return std::ranges::all_of(
        std::array{"key:pinned", "key:device", "plaintext:pinned", "plaintext:device"},
        [&](const char* word) { return found.find(word) != std::string::npos; });
  });
}

SCENARIO(host_leftovers) {
  const Library library;
  SecretSearch search;
  for (const std::string& cipher : cipher_arguments()) {
    SecretWork work(library, search, cipher);
    require(work.run(), "an update");
    Record record = library.status().add("cipher", cipher).add("in_use", search.in_host_memory());
    require(work.run(), "an update");
    work.free_contexts();
    record.add("freed", search.in_host_memory()).print();
  }
}

SCENARIO(slot_leftovers) {
  const Library library("gpu");
  require(library.start_gpus(), "a GPU");
  SecretSearch search;
  for (const std::string& cipher : cipher_arguments()) {
    SecretWork work(library, search, cipher);
    await_secrets_in_slots(work, search);
    require(work.run(), "an update");
    work.free_contexts();
    Record record = library.status().add("cipher", cipher).add("freed", search.in_slots());

    require(work.run(), "an update");
    await("idle slots to be wiped", [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      const std::string found = search.in_slots();
      return found.find("key") == std::string::npos && found.find("plaintext") == std::string::npos;
    });
    record.print();
  }
}

SCENARIO(leftovers_of_a_lost_device) {
  const Library library("gpu");
  require(library.start_gpus(), "a GPU");
  SecretSearch search;
  SecretWork work(library, search, text_argument("cipher"));
  await_secrets_in_slots(work, search);
  require(work.run(), "an update");
  DRIVER(standin_lose_at_launch)(1);
  require(!work.run(), "the loss of the device");
  work.free_contexts();
  Record().add("freed", search.in_slots()).print();
}

std::string flags_of_mapping(uintptr_t address) {
  std::istringstream lines(read_file("/proc/self/smaps"));
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    char* rest = nullptr;
    const uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    if (*rest == '-') {
      is_inside = address >= begin && address < std::strtoull(rest + 1, nullptr, 16);
    } else if (is_inside && line.starts_with("VmFlags:")) {
      return line;
    }
  }
  return "";
}

// Says, of each pinned slot that held secrets, what a core dump and a child would get of it.
SCENARIO(slot_privacy) {
  disable_openssl_cleanup();
  const Library library("gpu");
  require(library.start_gpus(), "a GPU");
  SecretSearch search;
  SecretWork work(library, search, text_argument("cipher"));
  await_secrets_in_slots(work, search);

  std::vector<CudaAllocation> slots;
  await("a slot with secrets", [&] {
    require(work.run(), "an update");
    std::ranges::copy_if(
        find_cuda_allocations(), std::back_inserter(slots), [&](const auto& allocation) {
          return search.in_allocation(allocation).find("key:pinned") != std::string::npos;
        });
    return !slots.empty();
  });

  // Some kernels don't show this flag at all.
  void* control = mmap(nullptr, kKiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(madvise(control, kKiB, MADV_DONTDUMP) == 0, "a mapping kept out of core dumps");
  for (const CudaAllocation& slot : slots) {
    const int mapped = await_child(start_child([&] {
      unsigned char resident = 0;
      return mincore(reinterpret_cast<void*>(slot.address), 1, &resident) == 0 ? 1 : 0;
    }));
    Record record =
        Record().add("mapped_in_child", mapped).add("flags", flags_of_mapping(slot.address));
    record.add("control_flags", flags_of_mapping(reinterpret_cast<uintptr_t>(control))).print();
  }
}

// Half-transposed slices hold no block to search for, so this compares what two plaintexts leave.
SCENARIO(stack_leftovers) {
  static std::function<void()> work;
  const Library library;
  const Sample sample = Sample::from_arguments();
  const Context context = sample.start(library);
  Bytes data(sample.input.size());
  Bytes stack(64 * kKiB);
  const auto stack_after = [&](uint64_t seed) {
    std::ranges::copy(pattern(data.size(), seed), data.begin());
    std::ranges::fill(stack, 0);
    work = [&] { require(update(context, data.data(), data.data(), data.size()), "the update"); };
    static ucontext_t caller;
    static ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {stack.data(), 0, stack.size()};
    callee.uc_link = &caller;
    makecontext(
        &callee, [] { work(); }, 0);
    swapcontext(&caller, &callee);
    return stack;
  };
  stack_after(0);
  const Bytes first = stack_after(1);
  const Bytes second = stack_after(2);
  int64_t differing = 0;
  for (size_t i = 0; i < stack.size(); ++i) {
    differing += first[i] != second[i] ? 1 : 0;
  }
  Record()
      .add("differing", differing)
      .add("used", int64_t(stack.size()) - std::ranges::count(stack, 0))
      .print();
}

}  // namespace
}  // namespace robustness
