// Secrets steer no branch or address in a back end, and none is left behind.
#include <ucontext.h>
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

#include <array>
#include <cstring>
#include <functional>

#include "test/cpu/subject.h"

namespace gpucrypt::cpu {
namespace {

// The heap of the back ends, which alone in this program ask for wide alignment. Its one block is
// always at the same address, and can be examined after it is freed.
struct {
  alignas(64) std::array<uint8_t, 32 << 10> block;
  bool is_taken;
  bool is_full;
} heap;

// Every vector register that the CPU has.
class VectorRegisters {
 public:
#if defined(__x86_64__)
  void save() { asm volatile("xsave %0" : "+m"(area_) : "a"(kVectorParts), "d"(0)); }
  void restore() const { asm volatile("xrstor %0" : : "m"(area_), "a"(kVectorParts), "d"(0)); }
#else
#define EACH_REGISTER(instruction)                                                                \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23," \
  "24, 25, 26, 27, 28, 29, 30, 31\n" instruction " q\\n, [%0, 16 * \\n]\n.endr"
  void save() { asm volatile(EACH_REGISTER("str") : : "r"(area_.data()) : "memory"); }
  void restore() const { asm volatile(EACH_REGISTER("ldr") : : "r"(area_.data()) : "memory"); }
#endif
  // Without x86's header, which says what the CPU knew to be zero.
  Bytes contents() const {
    Bytes bytes(area_.begin(), area_.end());
    std::fill_n(&bytes[512], 64, 0);
    return bytes;
  }

 private:
  static constexpr unsigned kVectorParts = 0xE6;
  alignas(64) std::array<uint8_t, 4096> area_{};
};

struct Leftovers {
  Bytes stack;
  Bytes registers;
};

// Runs a call on a clean stack, with the same registers each time.
Leftovers leftovers_of(const std::function<void()>& call) {
  static std::array<uint8_t, 32 << 10> stack;
  static const std::function<void()>* current;
  static VectorRegisters after;
  static const VectorRegisters before = [] {
    VectorRegisters registers;
    registers.save();
    return registers;
  }();
  static ucontext_t caller;
  static ucontext_t start;
  [[maybe_unused]] static const int has_start = getcontext(&start);
  static ucontext_t callee;
  current = &call;
  stack = {};
  after = {};
  callee = start;
  callee.uc_stack = {stack.data(), 0, stack.size()};
  callee.uc_link = &caller;
  const auto run = [] {
    before.restore();
    (*current)();
    after.save();
  };
  makecontext(&callee, run, 0);
  swapcontext(&caller, &callee);
  return {{stack.begin(), stack.end()}, after.contents()};
}

// A whole use of a key, whose calls go through `run`.
class Use {
 public:
  Use(const Subject& subject, size_t size) : subject_(subject), data(size) {}

  template <class Run>
  void go(Run run) {
    const Backend& backend = subject_.backend;
    run("set_key", [&] {
      backend.set_key(schedule, subject_.operation, key.data(), subject_.cipher.key_size);
    });
    // The first call may fill in the schedule.
    for (const char* name : {"the first crypt", "crypt"}) {
      run(name, [&] { backend.crypt(schedule, state, data.data(), data.data(), data.size()); });
    }
    if (backend.crypt_chains != nullptr) {
      Chains chains{};
      chains.fill({&state.iv, data.data(), data.data()});
      run("crypt_chains", [&] { backend.crypt_chains(schedule, chains, data.size()); });
    }
    if (subject_.operation.is_stream()) {
      run("encrypt_block", [&] { backend.encrypt_block(schedule, state.iv, state.iv); });
    }
    if (subject_.operation.is_authenticated()) {
      run("hash", [&] { backend.hash(schedule, state.hash, data.data(), data.size() - 3); });
      run("make_tag", [&] {
        backend.make_tag(schedule, state.hash, {3, 5}, state.iv, state.hash);
      });
    }
    run("clear_key", [&] { backend.clear_key(schedule); });
  }

 private:
  const Subject& subject_;

 public:
  std::array<uint8_t, kLongestKey> key{};
  Bytes data;
  State state{};
  Schedule schedule{};
};

constexpr size_t kSizes[] = {16, 48, 240, 256, 512, 1008, 4096, 9200};

// CTR's counter is public. GCM's may be a hash under the key.
bool has_secret_state(const Subject& subject) {
  return subject.operation.rules().chaining != Chaining::counter128;
}

}  // namespace

// Half-done work holds nothing to search for, so this compares what two sets of secrets leave.
void check_leftovers(const Subject& subject) {
  constexpr ptrdiff_t kMostStack = 6000;
  for (const size_t size : kSizes) {
    Use use(subject, size);
    std::vector<Leftovers> first;
    for (const bool is_first : {true, false}) {
      std::ranges::copy(random_bytes(use.key.size()), use.key.begin());
      std::ranges::copy(random_bytes(size), use.data.begin());
      use.state = {};
      if (has_secret_state(subject)) {
        std::memcpy(&use.state, random_bytes(sizeof(State)).data(), sizeof(State));
      }
      size_t call_index = 0;
      use.go([&](const std::string& name, const std::function<void()>& call) {
        const Leftovers left = leftovers_of(call);
        if (is_first) {
          first.push_back(left);
        } else {
          const Leftovers& other = first[call_index++];
          const auto deepest = std::ranges::find_if(left.stack, std::identity());
          subject.require(left.stack.end() - deepest < kMostStack,
                          ("less stack in " + name).c_str(), size);
          subject.require(left.stack == other.stack, ("a clean stack after " + name).c_str(), size);
          subject.require(left.registers == other.registers,
                          ("clean registers after " + name).c_str(), size);
        }
      });
      subject.require(std::ranges::none_of(use.schedule.bytes, std::identity()), "a wiped schedule",
                      size);
      subject.require(
          !heap.is_taken && std::ranges::count(heap.block, 0) > ptrdiff_t(heap.block.size()) - 4,
          "a freed and wiped heap", size);
    }
  }
}

void check_without_memory(const Subject& subject) {
  Use use(subject, 4096);
  use.go([&](const char* /*name*/, const auto& call) {
    const Bytes data = use.data;
    const State state = use.state;
    heap.is_full = true;
    try {
      call();
    } catch (const std::bad_alloc&) {
      subject.require(subject.operation.is_des(), "no use of the heap", data.size());
      subject.require(use.data == data && std::memcmp(&use.state, &state, sizeof(state)) == 0,
                      "no change", data.size());
      heap.is_full = false;
      call();
      std::puts("recovered");
    }
  });
}

// Marks secrets as undefined, so that Valgrind reports each branch and address that they decide.
void track_secrets(const Subject& subject, [[maybe_unused]] bool with_tables) {
#ifdef VALGRIND_MAKE_MEM_UNDEFINED
  const bool skips_tables = !with_tables && subject.operation.is_des();
  for (const size_t size : kSizes) {
    if (skips_tables && (size < 256 || subject.operation.is_serial())) {
      continue;
    }
    Use use(subject, size);
    VALGRIND_MAKE_MEM_UNDEFINED(use.key.data(), use.key.size());
    VALGRIND_MAKE_MEM_UNDEFINED(use.data.data(), size);
    if (has_secret_state(subject)) {
      VALGRIND_MAKE_MEM_UNDEFINED(&use.state, sizeof(use.state));
    }
    use.go([&](const std::string& name, const auto& call) {
      if (!skips_tables || name != "encrypt_block") {
        call();
      }
    });
    Bytes undefined_bits(size);
    subject.require(VALGRIND_GET_VBITS(use.data.data(), undefined_bits.data(), size) == 1 &&
                        std::ranges::all_of(undefined_bits, std::identity()),
                    "Valgrind to follow the secrets to the output", size);
  }
#else
  subject.require(false, "a build with Valgrind's headers", 0);
#endif
}

}  // namespace gpucrypt::cpu

void* operator new(size_t size, std::align_val_t /*alignment*/) {
  using gpucrypt::cpu::heap;
  if (heap.is_full || heap.is_taken || size > heap.block.size()) {
    throw std::bad_alloc();
  }
  heap.is_taken = true;
  return heap.block.data();
}

void operator delete(void* /*block*/, std::align_val_t /*alignment*/) noexcept {
  gpucrypt::cpu::heap.is_taken = false;
}

void operator delete(void* block, size_t /*size*/, std::align_val_t alignment) noexcept {
  operator delete(block, alignment);
}
