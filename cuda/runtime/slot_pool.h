// One GPU's slots. The pool starts with one, grows on demand up to a limit, and never shrinks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "cuda/launch/slot_transport.h"

namespace gpucrypt::gpu {

class SlotPool {
 public:
  struct Limits {
    size_t chunk_size;
    size_t slots;
  };
  // Hears of every failed launch. It must not throw.
  using FaultHandler = std::function<void(const std::exception&)>;

  SlotPool(const Context& context, Limits limits, FaultHandler on_fault);

  // As in Gpus.
  SlotLease acquire(bool wait, bool will_stage);
  bool wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept;
  void wipe_slots_of(uint64_t owner) noexcept;
  size_t busy_slots() const { return busy_; }
  size_t pinned_bytes() const { return pinned_bytes_; }

 private:
  using Clock = std::chrono::steady_clock;

  class PooledSlot final : public Slot {
   public:
    PooledSlot(SlotPool& pool, bool will_stage)
        : transport(pool.context_, pool.limits_.chunk_size, will_stage, pool.pinned_bytes_),
          pool_(pool) {}

    Pieces& pieces() override { return pieces_; }
    void submit(const Work& work, std::span<HostPiece> pieces) override;
    bool is_done() override;
    size_t finish() override;
    bool wrote_directly() const override { return transport.wrote_directly(); }
    void release() noexcept override { pool_.take_back(*this); }

    bool is_lent() const { return permit.has_value(); }
    void start_wipe() noexcept;

    // The borrower's, while the slot is lent.
    SlotTransport transport;
    PooledSlot* next_to_settle = nullptr;
    // Under the pool's mutex.
    std::optional<Permit> permit;
    Clock::time_point idle_since;
    bool wipe_on_return = false;
    // Of all that has passed through since the last wipe.
    std::atomic<uint64_t> owner{kSeveralOwners};

   private:
    template <class Step>
    auto reporting_faults(Step step);

    SlotPool& pool_;
    Pieces pieces_;
  };

  void lend(PooledSlot& slot);
  void take_back(PooledSlot& slot) noexcept;
  bool may_grow() const;
  void try_to_grow(std::unique_lock<std::mutex>& lock, bool will_stage);
  template <class Choose>
  void wipe_chosen_slots(Choose is_chosen) noexcept;

  const Context& context_;
  const Limits limits_;
  const FaultHandler on_fault_;
  std::atomic<size_t> busy_{0};
  std::atomic<size_t> pinned_bytes_{0};

  std::mutex mutex_;  // never held across a driver call
  std::condition_variable slot_returned_;
  std::list<PooledSlot> slots_;
  size_t slots_being_made_ = 0;
  Clock::time_point no_growth_until_;
};

}  // namespace gpucrypt::gpu
