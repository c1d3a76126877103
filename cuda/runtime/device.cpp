#include "cuda/runtime/device.h"

#include <algorithm>
#include <cstdio>

#include "cuda/runtime/self_test.h"

namespace gpucrypt::gpu {

// CUDA's errors are mostly sticky, and a device that has failed once has not earned another try.
template <class Step>
auto Device::PooledSlot::guarded(Step step) {
  try {
    return step();
  } catch (const std::exception& error) {
    pipeline.abandon();
    device_.disable(error.what());
    throw;
  }
}

void Device::PooledSlot::submit(const Work& work, std::span<Piece> pieces) {
  owner = !pipeline.holds_secrets() || owner == work.owner ? work.owner : kSeveralOwners;
  guarded([&] { pipeline.submit(work, pieces); });
}

bool Device::PooledSlot::is_done() {
  return guarded([&] { return pipeline.is_done(); });
}

size_t Device::PooledSlot::finish() {
  return guarded([&] { return pipeline.finish(); });
}

void Device::open() {
  if (ready_) {
    return;
  }
  std::unique_lock lock(mutex_);
  if (failure_[0] != '\0') {
    throw_failure();
  }
  try {
    lock.unlock();
    context_.emplace(index_, limits_.block_size);
    lock.lock();
    const SlotLease slot = lend(*grow(lock));
    lock.unlock();
    run_self_test(*slot);
  } catch (const std::exception& error) {
    if (lock.owns_lock()) {
      lock.unlock();
    }
    disable(error.what());
    lock.lock();
    throw_failure();
  }
  ready_ = true;
}

const Context& Device::context() const {
  if (!ready_) {
    const std::lock_guard lock(mutex_);
    throw_failure();
  }
  return *context_;
}

void Device::throw_failure() const {
  throw Error("GPU " + std::to_string(index_) + ": " +
              (failure_[0] != '\0' ? failure_.data() : "not started"));
}

void Device::disable(const char* reason) noexcept {
  const std::lock_guard lock(mutex_);
  ready_ = false;
  if (failure_[0] == '\0') {
    static_cast<void>(std::snprintf(failure_.data(), failure_.size(), "%s", reason));
  }
  slot_returned_.notify_all();
}

SlotLease Device::acquire(bool wait) {
  const Permit permit;
  std::unique_lock lock(mutex_);
  for (;;) {
    if (!ready_) {
      throw_failure();
    }
    if (PooledSlot* slot = find_idle_slot()) {
      return lend(*slot);
    }
    if (slots_.size() + slots_being_made_ < limits_.slots) {
      try {
        return lend(*grow(lock));
      } catch (const Error&) {
        // Memory is short, so make do with the slots that we have: open() made at least one.
        limits_.slots = slots_.size();
        if (!Permit::available()) {
          throw;
        }
      }
    } else if (wait) {
      slot_returned_.wait(lock);
    } else {
      return nullptr;
    }
  }
}

// Always the first, so that a light load keeps few slots warm and leaves few to wipe.
Device::PooledSlot* Device::find_idle_slot() {
  const auto idle = std::ranges::find_if(slots_, [](auto& slot) { return !slot.permit; });
  return idle == slots_.end() ? nullptr : &*idle;
}

SlotLease Device::lend(PooledSlot& slot) {
  try {
    slot.permit.emplace();
  } catch (...) {
    slot_returned_.notify_all();  // The process is exiting, and other waiters must hear of it.
    throw;
  }
  ++busy_;
  return SlotLease(&slot);
}

// Pinning is slow, so other threads may use the pool meanwhile.
Device::PooledSlot* Device::grow(std::unique_lock<std::mutex>& lock) {
  std::list<PooledSlot> made;
  std::exception_ptr failure;
  ++slots_being_made_;
  lock.unlock();
  try {
    made.emplace_back(*this);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  --slots_being_made_;
  if (failure) {
    std::rethrow_exception(failure);
  }
  slots_.splice(slots_.end(), made);
  return &slots_.back();
}

void Device::take_back(PooledSlot& slot) noexcept {
  slot.pipeline.abandon();
  std::unique_lock lock(mutex_);
  if (slot.wipe_on_return) {
    lock.unlock();
    slot.pipeline.wipe();
    slot.pieces() = Pieces();
    lock.lock();
    slot.wipe_on_return = false;
  }
  slot.idle_since = Clock::now();
  slot.permit.reset();
  --busy_;
  slot_returned_.notify_one();
}

bool Device::wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept {
  const auto cutoff = Clock::now() - idle_for;
  bool secrets_remain = false;
  std::unique_lock lock(mutex_);
  for (PooledSlot& slot : slots_) {
    if (!slot.permit && !slot.pipeline.holds_secrets()) {
      continue;
    }
    if (slot.permit || slot.idle_since > cutoff) {
      secrets_remain = true;
      continue;
    }
    if (!wipe_now(slot, lock)) {
      return false;
    }
  }
  return secrets_remain;
}

void Device::wipe_slots_of(uint64_t owner) noexcept {
  std::unique_lock lock(mutex_);
  for (PooledSlot& slot : slots_) {
    if (owner != kSeveralOwners && slot.owner != kSeveralOwners && slot.owner != owner) {
      continue;
    }
    if (slot.permit) {
      slot.wipe_on_return = true;
    } else if (slot.pipeline.holds_secrets()) {
      wipe_now(slot, lock);
    }
  }
}

// Returns false if the process is exiting.
bool Device::wipe_now(PooledSlot& slot, std::unique_lock<std::mutex>& lock) noexcept {
  try {
    SlotLease lease = lend(slot);
    slot.wipe_on_return = true;
    lock.unlock();
    lease.reset();
    lock.lock();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

size_t Device::pinned_bytes() const {
  const std::lock_guard lock(mutex_);
  return slots_.size() * Pipeline::buffer_size(limits_.chunk_size);
}

}  // namespace gpucrypt::gpu
