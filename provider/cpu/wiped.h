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
  ~Wiped() { explicit_bzero(static_cast<T*>(this), sizeof(T)); }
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
