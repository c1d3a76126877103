// What ran where. Each thread adds to its own cache line, so counting takes no lock and no atomic
// read-modify-write.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gpucrypt {

enum class Counter : uint8_t {
  // Why bytes ran on the CPU.
  small,
  serial,
  faster,
  no_gpu,

  cpu_updates,
  gpu_bytes,
  gpu_updates,
  gpu_launches,
  gpu_failures,
  staged_bytes,
};

struct alignas(64) Tally {
  std::array<std::atomic<uint64_t>, size_t(Counter::staged_bytes) + 1> values;
  std::atomic<const void*> owner;  // a thread pointer, or null

  void add_as_owner(Counter counter, uint64_t amount) {
    std::atomic<uint64_t>& value = values[size_t(counter)];
    value.store(value.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
};

void count(Counter counter, uint64_t amount = 1) noexcept;

// Remembers a thread's tally, since a module's thread-local variables take a call to reach.
class UpdateCounter {
 public:
  UpdateCounter();

  bool is_at_hand() const {
    return tally_->owner.load(std::memory_order_relaxed) == __builtin_thread_pointer();
  }

  // Only if is_at_hand().
  void add_at_hand(Counter reason, uint64_t bytes) const {
    tally_->add_as_owner(reason, bytes);
    tally_->add_as_owner(Counter::cpu_updates, 1);
  }

  void add(Counter reason, uint64_t bytes) noexcept {
    if (is_at_hand()) [[likely]] {
      add_at_hand(reason, bytes);
    } else {
      look_up_and_add(reason, bytes);
    }
  }

 private:
  void look_up_and_add(Counter reason, uint64_t bytes) noexcept;

  Tally* tally_;
};

uint64_t total(Counter counter) noexcept;

// Call once, before counting.
void start_counters() noexcept;
// Call in a new child process.
void reset_counters() noexcept;

}  // namespace gpucrypt
