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

// Every vector register that the CPU has.
class VectorRegisters {
 public:
#if defined(__x86_64__)
  void save() { asm volatile("xsave %0" : "+m"(area_) : "a"(kVectorParts), "d"(0)); }
  void restore() const { asm volatile("xrstor %0" : : "m"(area_), "a"(kVectorParts), "d"(0)); }
#else
  void save() {}
  void restore() const {}
#endif
  // All but the header, which says what the CPU knew to be zero.
  bool operator==(const VectorRegisters& other) const {
    return std::equal(area_.begin(), area_.begin() + 512, other.area_.begin()) &&
           std::equal(area_.begin() + 576, area_.end(), other.area_.begin() + 576);
  }

 private:
  static constexpr unsigned kVectorParts = 0xE6;
  alignas(64) std::array<uint8_t, 4096> area_{};
};

struct Leftovers {
  Bytes stack;
  VectorRegisters registers;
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
  return {{stack.begin(), stack.end()}, after};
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
    if (subject_.operation.is_stream() && !subject_.operation.is_des()) {
      run("encrypt_block", [&] { backend.encrypt_block(schedule, state.iv, state.iv); });
    }
    if (subject_.operation.is_authenticated()) {
      run("hash", [&] { backend.hash(schedule, state.hash, data.data(), data.size() - 3); });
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

}  // namespace

// Half-done work holds nothing to search for, so this compares what two sets of secrets leave.
void check_leftovers(const Subject& subject) {
  constexpr ptrdiff_t kMostStack = 6000;
  for (const size_t size : kSizes) {
    Use use(subject, size);
    std::vector<Leftovers> first;
    // The first run only brings the heap to a steady state.
    for (const int run : {0, 1, 2}) {
      std::ranges::copy(random_bytes(use.key.size()), use.key.begin());
      std::ranges::copy(random_bytes(size), use.data.begin());
      use.state = {};
      size_t call_index = 0;
      use.go([&](const std::string& name, const std::function<void()>& call) {
        const Leftovers left = leftovers_of(call);
        if (run == 1) {
          first.push_back(left);
        } else if (run == 2) {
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
    }
  }
}

// Marks secrets as undefined, so that Valgrind reports each branch and address that they decide.
void track_secrets([[maybe_unused]] const Subject& subject) {
#ifdef VALGRIND_MAKE_MEM_UNDEFINED
  // DES is constant-time only where it is bitsliced. The variable lets a test see the rest fail.
  const bool skips_tables = subject.operation.is_des() && std::getenv("TRACK_TABLES") == nullptr;
  for (const size_t size : kSizes) {
    if (skips_tables && (size < 256 || subject.operation.is_serial())) {
      continue;
    }
    Use use(subject, size);
    VALGRIND_MAKE_MEM_UNDEFINED(use.key.data(), use.key.size());
    VALGRIND_MAKE_MEM_UNDEFINED(use.data.data(), size);
    // CTR's counter is public. GCM's may be a hash under the key.
    if (subject.operation.rules().chaining != Chaining::counter128) {
      VALGRIND_MAKE_MEM_UNDEFINED(&use.state, sizeof(use.state));
    }
    use.go([](const char* /*name*/, const auto& call) { call(); });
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
