// Plain data that is zeroed when it goes.
#pragma once

#include <cstring>
#include <type_traits>
#include <vector>

namespace gpucrypt {

template <class T>
struct Wiped : T {
  static_assert(std::is_trivially_copyable_v<T>);

  Wiped() = default;
  Wiped(const T& value) : T(value) {}  // NOLINT(google-explicit-constructor): it stands in for a T.
  Wiped(const Wiped&) = default;
  Wiped& operator=(const Wiped&) = default;
  // Not explicit_bzero(), a call to which costs more than a small update can spare.
  ~Wiped() {
    void* bytes = static_cast<T*>(this);
    std::memset(bytes, 0, sizeof(T));
    asm volatile("" : : "r"(bytes) : "memory");
  }
};

template <class T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <class Other>
  explicit WipingAllocator(const WipingAllocator<Other>& /*other*/) {}
  bool operator==(const WipingAllocator&) const = default;

  T* allocate(size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* data, size_t count) {
    explicit_bzero(data, count * sizeof(T));
    std::allocator<T>().deallocate(data, count);
  }
};

template <class T>
using WipedVector = std::vector<T, WipingAllocator<T>>;

}  // namespace gpucrypt
