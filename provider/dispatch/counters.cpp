#include "provider/dispatch/counters.h"

#include <pthread.h>

namespace gpucrypt {
namespace {

// A thread that exits leaves its counts in its tally for the next to add to.
std::array<Tally, 256> tallies;
Tally shared_tally;  // for threads that found none free
pthread_key_t tally_key;
std::atomic<bool> has_tally_key{false};
constinit thread_local bool has_looked = false;

void give_back(void* tally) {
  own_tally = nullptr;
  static_cast<Tally*>(tally)->taken = false;
}

Tally* take_tally() {
  for (Tally& tally : tallies) {
    if (has_tally_key && !tally.taken && !tally.taken.exchange(true)) {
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
  if (tally.taken && &tally != own_tally) {
    tally.taken = false;
  }
}

}  // namespace

constinit thread_local Tally* own_tally = nullptr;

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
