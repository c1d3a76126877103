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
  std::atomic<bool> taken;

  void add_as_owner(Counter counter, uint64_t amount) {
    std::atomic<uint64_t>& value = values[size_t(counter)];
    value.store(value.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
};

extern constinit thread_local Tally* own_tally;

void count(Counter counter, uint64_t amount = 1) noexcept;

inline void count_cpu_update(Counter reason, uint64_t bytes) noexcept {
  if (Tally* tally = own_tally) [[likely]] {
    tally->add_as_owner(reason, bytes);
    tally->add_as_owner(Counter::cpu_updates, 1);
  } else {
    count(reason, bytes);
    count(Counter::cpu_updates);
  }
}

uint64_t total(Counter counter) noexcept;

// Call once, before counting.
void start_counters() noexcept;
// Call in a new child process.
void reset_counters() noexcept;

}  // namespace gpucrypt
