#include "provider/engine/counters.h"

#include <pthread.h>

#include <new>

namespace gpucrypt {
namespace {

// A thread that exits leaves its counts in its tally for the next to add to. Sheets are added as
// threads need them, and never freed.
struct Sheet {
  std::array<Tally, 32> tallies;
  std::atomic<Sheet*> next;
};

Sheet first_sheet;
Tally shared_tally;  // for threads that could get none of their own
pthread_key_t tally_key;
std::atomic<bool> has_tally_key{false};
constinit thread_local bool has_looked = false;
constinit thread_local Tally* own_tally = nullptr;

template <class Visit>
void visit_tallies(Visit visit) {
  visit(shared_tally);
  for (Sheet* sheet = &first_sheet; sheet != nullptr; sheet = sheet->next) {
    for (Tally& tally : sheet->tallies) {
      visit(tally);
    }
  }
}

void give_back(void* tally) {
  own_tally = nullptr;
  static_cast<Tally*>(tally)->owner = nullptr;
}

Tally* take_tally() {
  for (Sheet* sheet = &first_sheet; has_tally_key && sheet != nullptr; sheet = sheet->next) {
    for (Tally& tally : sheet->tallies) {
      const void* nobody = nullptr;
      if (tally.owner == nullptr &&
          tally.owner.compare_exchange_strong(nobody, __builtin_thread_pointer())) {
        pthread_setspecific(tally_key, &tally);
        return &tally;
      }
    }
    if (Sheet* none = nullptr; sheet->next == nullptr) {
      auto* added = new (std::nothrow) Sheet{};
      if (!sheet->next.compare_exchange_strong(none, added)) {
        delete added;
      }
    }
  }
  return nullptr;
}

Tally* known_tally() { return own_tally != nullptr ? own_tally : &shared_tally; }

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

UpdateCounter::UpdateCounter(bool by_stock) : tally_(known_tally()), by_stock_(by_stock) {}

void UpdateCounter::look_up_and_add(Counter reason, uint64_t bytes) noexcept {
  count(reason, bytes);
  count(Counter::cpu_updates);
  count(Counter::stock_bytes, by_stock_ ? bytes : 0);
  tally_ = known_tally();
}

uint64_t total(Counter counter) noexcept {
  uint64_t sum = 0;
  visit_tallies([&](const Tally& tally) {
    sum += tally.values[size_t(counter)].load(std::memory_order_relaxed);
  });
  return sum;
}

uint64_t cpu_bytes_total() noexcept {
  return total(Counter::small) + total(Counter::serial) + total(Counter::faster) +
         total(Counter::no_gpu);
}

void start_counters() noexcept { has_tally_key = pthread_key_create(&tally_key, give_back) == 0; }

// Writes only where needed, so that a fork copies no page of unused tallies.
void reset_counters() noexcept {
  visit_tallies([](Tally& tally) {
    for (auto& value : tally.values) {
      if (value != 0) {
        value = 0;
      }
    }
    if (tally.owner != nullptr && &tally != own_tally) {
      tally.owner = nullptr;
    }
  });
}

}  // namespace gpucrypt
