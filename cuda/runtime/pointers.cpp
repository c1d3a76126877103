#include "cuda/runtime/pointers.h"

#include <algorithm>
#include <array>

#include "cuda/runtime/driver.h"

namespace gpucrypt::gpu {
namespace {

// CUDA reserves addresses in units of 2 MiB, so none of its memory shares one with ours.
Location ordinary_at(const void* address) {
  constexpr uintptr_t kUnit = uintptr_t{2} << 20;
  const uintptr_t unit = reinterpret_cast<uintptr_t>(address) / kUnit * kUnit;
  return {Memory::ordinary, kAnyDevice, unit, unit + kUnit};
}

// A thread's latest input and output, if they were ordinary memory. Asking the driver takes a lock
// that all threads share.
class RecentOrdinary {
 public:
  bool holds(const void* address) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
      return entry.address == address && Clock::now() < entry.expiry;
    });
  }

  void add(const void* address) {
    entries_ = {{{address, Clock::now() + std::chrono::milliseconds(2)}, entries_.front()}};
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry {
    const void* address = nullptr;
    Clock::time_point expiry;
  };

  std::array<Entry, 2> entries_{};
};

constinit thread_local RecentOrdinary recent_ordinary;

Location ask_driver(const void* address) {
  const Permit permit;
  unsigned type = 0;
  unsigned managed = 0;
  unsigned from_malloc = 0;  // only cuMemAlloc's memory can be shared in the legacy way
  int device = 0;
  CUdeviceptr start = 0;
  size_t size = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                           CU_POINTER_ATTRIBUTE_IS_MANAGED,
                           CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                           CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                           CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                           CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, attributes.size()> values = {&type,   &managed, &from_malloc,
                                                 &device, &start,   &size};
  GPUCRYPT_CUDA(cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(),
                device_address(address));
  if (managed != 0) {
    return {Memory::managed, device, start, start + size};
  }
  if (type == CU_MEMORYTYPE_DEVICE) {
    return {Memory::device, device, start, start + size, from_malloc == 0};
  }
  if (type == CU_MEMORYTYPE_HOST) {
    return {Memory::pinned, kAnyDevice, start, start + size};
  }
  return ordinary_at(address);
}

}  // namespace

Location locate_pointer(const void* address) {
  return driver_is_started() ? ask_driver(address) : ordinary_at(address);
}

Location locate_host_pointer(const void* address) {
  if (recent_ordinary.holds(address) || !driver_was_seen_started()) {
    return ordinary_at(address);
  }
  const Location location = ask_driver(address);
  if (location.memory == Memory::ordinary) {
    recent_ordinary.add(address);
  }
  return location;
}

size_t bytes_left_in_range(const void* address) {
  const Location location = ask_driver(address);
  const bool is_cut_off =
      location.memory == Memory::device &&
      !(location.may_continue && ask_driver(to_pointer(location.end)).may_continue);
  return location.memory == Memory::ordinary || is_cut_off ? SIZE_MAX
                                                           : location.end - device_address(address);
}

}  // namespace gpucrypt::gpu
