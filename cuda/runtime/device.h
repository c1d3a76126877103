// A GPU in use: its context, its bounded pool of slots, and whether it can still be trusted.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>

#include "cuda/launch/pipeline.h"

namespace gpucrypt::gpu {

class Device {
 public:
  struct Limits {
    size_t chunk_size;
    size_t slots;
    unsigned block_size;
  };

  Device(int index, Limits limits) : index_(index), limits_(limits) {}

  // Starts the device and tests it, the first time. Throws unless it is ready. One thread at a
  // time.
  void open();
  bool is_ready() const { return ready_; }
  int index() const { return index_; }
  // Throws unless the device is ready.
  const Context& context() const;

  // As in Gpus.
  SlotLease acquire(bool wait);
  bool wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept;
  void wipe_slots_of(uint64_t owner) noexcept;
  size_t busy_slots() const { return busy_; }
  size_t pinned_bytes() const;

 private:
  using Clock = std::chrono::steady_clock;

  class PooledSlot final : public Slot {
   public:
    explicit PooledSlot(Device& device)
        : pipeline(*device.context_, device.limits_.chunk_size), device_(device) {}

    Pieces& pieces() override { return pieces_; }
    void submit(const Work& work, std::span<Piece> pieces) override;
    bool is_done() override;
    size_t finish() override;
    bool wrote_directly() const override { return pipeline.wrote_directly(); }
    void release() noexcept override { device_.take_back(*this); }

    Pipeline pipeline;
    std::optional<Permit> permit;  // held while the slot is out of the pool
    Clock::time_point idle_since;
    bool wipe_on_return = false;
    std::atomic<uint64_t> owner{kSeveralOwners};  // of all that has passed since the last wipe

   private:
    template <class Step>
    auto guarded(Step step);

    Device& device_;
    Pieces pieces_;
  };

  SlotLease lend(PooledSlot& slot);
  PooledSlot* find_idle_slot();
  PooledSlot* grow(std::unique_lock<std::mutex>& lock);
  bool wipe_now(PooledSlot& slot, std::unique_lock<std::mutex>& lock) noexcept;
  void take_back(PooledSlot& slot) noexcept;
  void disable(const char* reason) noexcept;
  [[noreturn]] void throw_failure() const;

  const int index_;
  Limits limits_;
  std::optional<Context> context_;
  std::atomic<bool> ready_{false};
  std::atomic<size_t> busy_{0};

  mutable std::mutex mutex_;
  std::condition_variable slot_returned_;
  std::list<PooledSlot> slots_;
  size_t slots_being_made_ = 0;
  std::array<char, 256> failure_{};  // fixed, so that recording a failure can't fail
};

}  // namespace gpucrypt::gpu
