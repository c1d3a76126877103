#include "cuda/runtime/slot_pool.h"

#include <algorithm>
#include <utility>

namespace gpucrypt::gpu {
namespace {

// When memory is short we make do with the slots that we have, and ask for more after this long.
constexpr std::chrono::seconds kPauseInGrowth{1};

}  // namespace

template <class Step>
auto SlotPool::PooledSlot::reporting_faults(Step step) {
  try {
    return step();
  } catch (const std::exception& error) {
    transport.settle();
    pool_.on_fault_(error);
    throw;
  }
}

void SlotPool::PooledSlot::submit(const Work& work, std::span<HostPiece> pieces) {
  owner = !transport.holds_secrets() || owner == work.owner ? work.owner : kSeveralOwners;
  reporting_faults([&] { transport.submit(work, pieces); });
}

bool SlotPool::PooledSlot::is_done() {
  return reporting_faults([&] { return transport.is_done(); });
}

size_t SlotPool::PooledSlot::finish() {
  return reporting_faults([&] { return transport.finish(); });
}

void SlotPool::PooledSlot::start_wipe() noexcept {
  transport.start_wipe();
  pieces_ = Pieces();
}

SlotPool::SlotPool(const Context& context, Limits limits, FaultHandler on_fault)
    : context_(context), limits_(limits), on_fault_(std::move(on_fault)) {
  slots_.emplace_back(*this, true);
}

SlotLease SlotPool::acquire(bool wait, bool will_stage) {
  std::unique_lock lock(mutex_);
  for (;;) {
    // Always the first, so that a light load keeps few slots warm and leaves few to wipe.
    if (const auto idle = std::ranges::find_if_not(slots_, &PooledSlot::is_lent);
        idle != slots_.end()) {
      lend(*idle);
      return SlotLease(&*idle);
    }
    if (may_grow()) {
      try_to_grow(lock, will_stage);
    } else if (wait) {
      slot_returned_.wait(lock);
    } else {
      return nullptr;
    }
  }
}

bool SlotPool::may_grow() const {
  return slots_.size() + slots_being_made_ < limits_.slots && Clock::now() >= no_growth_until_;
}

// Pinning is slow, so other threads may use the pool meanwhile.
void SlotPool::try_to_grow(std::unique_lock<std::mutex>& lock, bool will_stage) {
  std::list<PooledSlot> made;
  ++slots_being_made_;
  lock.unlock();
  try {
    made.emplace_back(*this, will_stage);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `made` stays empty.
  }
  lock.lock();
  --slots_being_made_;
  if (made.empty()) {
    no_growth_until_ = Clock::now() + kPauseInGrowth;
  }
  slots_.splice(slots_.end(), made);
}

void SlotPool::lend(PooledSlot& slot) {
  try {
    slot.permit.emplace();
  } catch (...) {
    slot_returned_.notify_all();  // The process is exiting, and other waiters must hear of it.
    throw;
  }
  ++busy_;
}

void SlotPool::take_back(PooledSlot& slot) noexcept {
  slot.transport.settle();
  std::unique_lock lock(mutex_);
  if (slot.wipe_on_return) {
    lock.unlock();
    slot.start_wipe();
    slot.transport.settle();
    lock.lock();
    slot.wipe_on_return = false;
  }
  slot.idle_since = Clock::now();
  slot.permit.reset();
  --busy_;
  slot_returned_.notify_one();
}

// is_chosen(slot) is called for every slot under the lock, and may choose only those not lent. All
// the wipes start before any is waited for.
template <class Choose>
void SlotPool::wipe_chosen_slots(Choose is_chosen) noexcept {
  PooledSlot* borrowed = nullptr;
  try {
    const std::lock_guard lock(mutex_);
    for (PooledSlot& slot : slots_) {
      if (is_chosen(slot)) {
        lend(slot);
        slot.next_to_settle = std::exchange(borrowed, &slot);
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the process is exiting.
  }
  for (PooledSlot* slot = borrowed; slot != nullptr; slot = slot->next_to_settle) {
    slot->start_wipe();
  }
  while (borrowed != nullptr) {
    take_back(*std::exchange(borrowed, borrowed->next_to_settle));
  }
}

bool SlotPool::wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept {
  const auto cutoff = Clock::now() - idle_for;
  bool secrets_remain = false;
  wipe_chosen_slots([&](const PooledSlot& slot) {
    if (slot.is_lent() || (slot.transport.holds_secrets() && slot.idle_since > cutoff)) {
      secrets_remain = true;
      return false;
    }
    return slot.transport.holds_secrets();
  });
  return secrets_remain && Permit::available();
}

void SlotPool::wipe_slots_of(uint64_t owner) noexcept {
  wipe_chosen_slots([&](PooledSlot& slot) {
    if (owner != kSeveralOwners && slot.owner != kSeveralOwners && slot.owner != owner) {
      return false;
    }
    slot.wipe_on_return = slot.is_lent();
    return !slot.is_lent() && slot.transport.holds_secrets();
  });
}

}  // namespace gpucrypt::gpu
