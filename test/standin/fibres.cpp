// One warp runs at a time, until it ends or comes to the block's barrier. Its lanes take turns,
// each running up to the next place where the warp meets.
#include "test/standin/fibres.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <ucontext.h>
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#endif

#include <cstring>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "cuda/kernels/intrinsics.h"
#include "cuda/kernels/launch.h"
#include "test/standin/state.h"

// Present only under AddressSanitizer, which must be told of each change of stack.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

// For what jumps between stacks, or never returns to its own.
#define STANDIN_UNSEEN __attribute__((noinline, no_sanitize("address", "thread")))

namespace standin {
namespace {

using gpucrypt::kernels::kMaxThreadsPerBlock;
using gpucrypt::kernels::kWarpSize;

// Not a power of two, so that the tops of the stacks do not all compete for a few cache lines.
constexpr size_t kStackBytes = (size_t{64} << 10) + 320;
constexpr size_t kKernelFrameBytes = size_t{6} << 10;

// Where a thread or a fibre goes on from.
struct Place {
  void* jump[5];
  const void* stack;
  size_t stack_size;
};

enum class Waiting : uint8_t { for_warp, for_block, for_work };

struct Fibre {
  Place place{};
  Waiting waiting = Waiting::for_work;
  bool has_started = false;
};

// A multiprocessor's worth of fibres, which are kept from one block to the next.
struct Multiprocessor {
  uint8_t* stacks = nullptr;
  std::array<Fibre, kMaxThreadsPerBlock> fibres;
  Place scheduler{};
  const std::function<void(unsigned)>* body = nullptr;
  unsigned running = 0;
  std::array<uint32_t, kWarpSize> offers{};
  std::array<uint32_t, kWarpSize> last_offers{};
};

std::mutex idle_mutex;
auto& idle = *new std::vector<std::unique_ptr<Multiprocessor>>;
thread_local Multiprocessor* current = nullptr;

STANDIN_UNSEEN void jump_to(Place& place) { __builtin_longjmp(place.jump, 1); }

// swapcontext() would make a system call each time, so it serves only a fibre's `first` turn.
STANDIN_UNSEEN void switch_stacks(Place& from, Place& to, const ucontext_t* first = nullptr) {
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_size);
  }
  if (__builtin_setjmp(from.jump) == 0) {
    if (first != nullptr) {
      setcontext(first);
    }
    jump_to(to);
  }
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, &to.stack, &to.stack_size);
  }
}

void wait(Multiprocessor& self, Waiting waiting) {
  Fibre& fibre = self.fibres[self.running];
  fibre.waiting = waiting;
  switch_stacks(fibre.place, self.scheduler);
}

// What a real kernel keeps in registers is on the stack here, and tests search the process for
// secrets that the module left behind.
STANDIN_UNSEEN void wipe_stack() {
  uint8_t frames[kKernelFrameBytes];
  explicit_bzero(frames, sizeof(frames));
}

// A fibre outlives the thread that started it, so it reads `current` just once.
STANDIN_UNSEEN void serve() {
  Multiprocessor& self = *current;
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &self.scheduler.stack, &self.scheduler.stack_size);
  }
  for (Fibre& fibre = self.fibres[self.running];;) {
    (*self.body)(self.running);
    wipe_stack();
    fibre.waiting = Waiting::for_work;
    switch_stacks(fibre.place, self.scheduler);
  }
}

void resume(Multiprocessor& self, unsigned index) {
  self.running = index;
  Fibre& fibre = self.fibres[index];
  if (std::exchange(fibre.has_started, true)) {
    switch_stacks(self.scheduler, fibre.place);
    return;
  }
  uint8_t* stack = self.stacks + index * kStackBytes;
  fibre.place.stack = stack;
  fibre.place.stack_size = kStackBytes;
#if defined(VALGRIND_STACK_REGISTER)
  VALGRIND_STACK_REGISTER(stack, stack + kStackBytes);
#endif
  ucontext_t first;
  getcontext(&first);
  first.uc_stack = {stack, 0, kStackBytes};
  first.uc_link = nullptr;
  makecontext(&first, serve, 0);
  switch_stacks(self.scheduler, fibre.place, &first);
}

// Returns what the warp is left waiting for.
Waiting run_warp(Multiprocessor& self, unsigned first) {
  Waiting waiting = Waiting::for_warp;
  while (waiting == Waiting::for_warp) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      resume(self, first + lane);
      waiting = self.fibres[first + lane].waiting;
      if (waiting != self.fibres[first].waiting) {
        misuse("some lanes of a warp wait for others that never come");
      }
    }
    self.last_offers = self.offers;
  }
  return waiting;
}

std::unique_ptr<Multiprocessor> take_multiprocessor() {
  const std::lock_guard lock(idle_mutex);
  if (!idle.empty()) {
    auto taken = std::move(idle.back());
    idle.pop_back();
    return taken;
  }
  constexpr size_t kSize = kMaxThreadsPerBlock * kStackBytes;
  void* stacks = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stacks == MAP_FAILED) {
    misuse("there is no room for the stacks of a block's threads");
  }
  madvise(stacks, kSize, MADV_NOHUGEPAGE);
  auto made = std::make_unique<Multiprocessor>();
  made->stacks = static_cast<uint8_t*>(stacks);
  return made;
}

}  // namespace

const uint32_t* meet_warp(uint32_t offered) {
  Multiprocessor& self = *current;
  self.offers[self.running % kWarpSize] = offered;
  wait(self, Waiting::for_warp);
  return self.last_offers.data();
}

void meet_block() { wait(*current, Waiting::for_block); }

void run_block(unsigned threads, const std::function<void(unsigned)>& body) {
  std::unique_ptr<Multiprocessor> self = take_multiprocessor();
  self->body = &body;
  current = self.get();
  for (Waiting waiting = Waiting::for_block; waiting == Waiting::for_block;) {
    waiting = run_warp(*self, 0);
    for (unsigned first = kWarpSize; first < threads; first += kWarpSize) {
      if (run_warp(*self, first) != waiting) {
        misuse("some warps of a block wait for others that never come");
      }
    }
  }
  self->offers = self->last_offers = {};
  const std::lock_guard lock(idle_mutex);
  idle.push_back(std::move(self));
}

}  // namespace standin
