// What ran where. Each thread adds to a tally of its own, so counting takes no lock and no atomic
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
  stock_bytes,
  gpu_bytes,
  gpu_updates,
  gpu_launches,
  gpu_failures,
  staged_bytes,
  kCount,
};

struct alignas(64) Tally {
  std::atomic<const void*> owner;  // a thread pointer, or null
  std::array<std::atomic<uint64_t>, size_t(Counter::kCount)> values;

  void add_as_owner(Counter counter, uint64_t amount) {
    std::atomic<uint64_t>& value = values[size_t(counter)];
    value.store(value.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
};

void count(Counter counter, uint64_t amount = 1) noexcept;

// Counts a context's updates on the CPU. It remembers the last thread's tally, since a module's
// thread-local variables take a call to reach.
class UpdateCounter {
 public:
  explicit UpdateCounter(bool by_stock);

  void add(Counter reason, uint64_t bytes) noexcept {
    Tally& tally = *tally_;
    if (tally.owner.load(std::memory_order_relaxed) != __builtin_thread_pointer()) [[unlikely]] {
      look_up_and_add(reason, bytes);
      return;
    }
    tally.add_as_owner(reason, bytes);
    tally.add_as_owner(Counter::cpu_updates, 1);
    if (by_stock_) {
      tally.add_as_owner(Counter::stock_bytes, bytes);
    }
  }

 private:
  void look_up_and_add(Counter reason, uint64_t bytes) noexcept;

  Tally* tally_;
  bool by_stock_;
};

uint64_t total(Counter counter) noexcept;
uint64_t cpu_bytes_total() noexcept;

// Call once, before counting.
void start_counters() noexcept;
// Call in a new child process.
void reset_counters() noexcept;

}  // namespace gpucrypt
