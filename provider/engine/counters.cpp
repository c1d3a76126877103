#include "provider/engine/counters.h"

#include <pthread.h>

namespace gpucrypt {
namespace {

// A thread that exits leaves its counts in its tally for the next to add to.
std::array<Tally, 256> tallies;
Tally shared_tally;  // for threads that found none free
pthread_key_t tally_key;
std::atomic<bool> has_tally_key{false};
constinit thread_local bool has_looked = false;
constinit thread_local Tally* own_tally = nullptr;

void give_back(void* tally) {
  own_tally = nullptr;
  static_cast<Tally*>(tally)->owner = nullptr;
}

Tally* take_tally() {
  for (Tally& tally : tallies) {
    const void* nobody = nullptr;
    if (has_tally_key && tally.owner == nullptr &&
        tally.owner.compare_exchange_strong(nobody, __builtin_thread_pointer())) {
      pthread_setspecific(tally_key, &tally);
      return &tally;
    }
  }
  return nullptr;
}

// Writes only where needed, so that a fork copies no page of unused tallies.
void clear(Tally& tally) {
  for (auto& value : tally.values) {
    if (value != 0) {
      value = 0;
    }
  }
  if (tally.owner != nullptr && &tally != own_tally) {
    tally.owner = nullptr;
  }
}

}  // namespace

void count(Counter counter, uint64_t amount) noexcept {
  if (!has_looked) {
    has_looked = true;
    own_tally = take_tally();
  }
  if (own_tally != nullptr) {
    own_tally->add_as_owner(counter, amount);
  } else {
    shared_tally.values[size_t(counter)].fetch_add(amount, std::memory_order_relaxed);
  }
}

UpdateCounter::UpdateCounter() : tally_(own_tally != nullptr ? own_tally : &shared_tally) {}

void UpdateCounter::look_up_and_add(Counter reason, uint64_t bytes) noexcept {
  count(reason, bytes);
  count(Counter::cpu_updates);
  tally_ = own_tally != nullptr ? own_tally : &shared_tally;
}

uint64_t total(Counter counter) noexcept {
  uint64_t sum = shared_tally.values[size_t(counter)];
  for (const Tally& tally : tallies) {
    sum += tally.values[size_t(counter)].load(std::memory_order_relaxed);
  }
  return sum;
}

void start_counters() noexcept { has_tally_key = pthread_key_create(&tally_key, give_back) == 0; }

void reset_counters() noexcept {
  clear(shared_tally);
  for (Tally& tally : tallies) {
    clear(tally);
  }
}

}  // namespace gpucrypt
