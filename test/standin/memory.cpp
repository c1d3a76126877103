// Device and pinned memory. A device address is inaccessible, and stands for memory elsewhere.
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "test/standin/state.h"

namespace standin {
namespace {

constexpr size_t kDeviceMemory = size_t{8} << 30;
constexpr uintptr_t kReservationUnit = uintptr_t{2} << 20;

struct Allocation {
  uintptr_t address;
  size_t size;
  uint8_t* contents;
  CUcontext owner;    // null for pinned memory
  void* reservation;  // the inaccessible mapping around a device address
};

std::mutex allocations_mutex;
auto& allocations = *new std::map<uintptr_t, Allocation>;

std::optional<Allocation> find(uintptr_t address) {
  const std::lock_guard lock(allocations_mutex);
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin() || address - (--after)->first >= after->second.size) {
    return std::nullopt;
  }
  return after->second;
}

void add(const Allocation& allocation) {
  const std::lock_guard lock(allocations_mutex);
  allocations.emplace(allocation.address, allocation);
}

Allocation remove(uintptr_t address) {
  const std::lock_guard lock(allocations_mutex);
  const auto node = allocations.extract(address);
  if (!node) {
    misuse("freeing what was never allocated");
  }
  return node.mapped();
}

uint8_t* within(const Allocation& allocation, uintptr_t address, size_t size) {
  if (size > allocation.address + allocation.size - address) {
    misuse("an access runs past the end of its allocation");
  }
  return allocation.contents + (address - allocation.address);
}

size_t reserved_size(size_t size) { return size + 2 * kReservationUnit; }

void* map_memory(size_t size, int protection) {
  return mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void* pointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

size_t bytes_in_use(int device) {
  const std::lock_guard lock(allocations_mutex);
  size_t bytes = 0;
  for (const auto& [address, allocation] : allocations) {
    bytes +=
        allocation.owner != nullptr && allocation.owner->device == device ? allocation.size : 0;
  }
  return bytes;
}

}  // namespace

uint8_t* reach(const void* address, size_t size) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const auto allocation = find(number);
  return static_cast<uint8_t*>(allocation ? within(*allocation, number, size) : pointer(number));
}

uint8_t* reach_device(const void* address, size_t size, CUcontext context) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const auto allocation = find(number);
  if (!allocation || allocation->owner != context) {
    misuse("an address is not in this device's memory");
  }
  return within(*allocation, number, size);
}

}  // namespace standin

using standin::pointer;

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  STANDIN_ENTER(enter_context)
  if (bytesize + standin::bytes_in_use(standin::current_context()->device) >
      standin::kDeviceMemory) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  void* reservation = standin::map_memory(standin::reserved_size(bytesize), PROT_NONE);
  void* contents = standin::map_memory(bytesize, PROT_READ | PROT_WRITE);
  if (reservation == MAP_FAILED || contents == MAP_FAILED) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  // As on a real device, which is no part of the process's memory.
  madvise(contents, bytesize, MADV_DONTDUMP);
  madvise(contents, bytesize, MADV_DONTFORK);
  *dptr = (reinterpret_cast<uintptr_t>(reservation) | (standin::kReservationUnit - 1)) + 1;
  standin::add(
      {*dptr, bytesize, static_cast<uint8_t*>(contents), standin::current_context(), reservation});
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  STANDIN_ENTER(enter_context)
  const standin::Allocation allocation = standin::remove(dptr);
  munmap(allocation.contents, allocation.size);
  munmap(allocation.reservation, standin::reserved_size(allocation.size));
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned /*Flags*/) {
  STANDIN_ENTER(enter_context)
  const auto address = reinterpret_cast<uintptr_t>(p);
  if (standin::find(address)) {
    return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  }
  standin::add({address, bytesize, static_cast<uint8_t*>(p), nullptr, nullptr});
  return CUDA_SUCCESS;
}

// Never refused, since the caller is about to unmap the memory, and its address may be used again.
CUresult cuMemHostUnregister(void* p) {
  standin::remove(reinterpret_cast<uintptr_t>(p));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  STANDIN_ENTER(enter_context)
  standin::enqueue(hStream, [=] {
    std::memmove(standin::reach(pointer(dst), ByteCount), standin::reach(pointer(src), ByteCount),
                 ByteCount);
  });
  // A copy to or from pageable memory is over when the call returns.
  if (!standin::find(dst) || !standin::find(src)) {
    standin::drain(hStream);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  STANDIN_ENTER(enter_context)
  uint8_t* contents = standin::reach_device(pointer(dstDevice), N, standin::current_context());
  standin::enqueue(hStream, [=] { std::memset(contents, uc, N); });
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute* attributes,
                                void** data, CUdeviceptr ptr) {
  STANDIN_ENTER(enter)
  const standin::Allocation found = standin::find(ptr).value_or(standin::Allocation{});
  const unsigned type = found.owner != nullptr ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  for (unsigned i = 0; i < numAttributes; ++i) {
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *static_cast<unsigned*>(data[i]) = found.size != 0 ? type : 0;
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *static_cast<unsigned*>(data[i]) = 0;
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *static_cast<int*>(data[i]) = found.owner != nullptr ? found.owner->device : 0;
        break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *static_cast<CUdeviceptr*>(data[i]) = found.address;
        break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *static_cast<size_t*>(data[i]) = found.size;
        break;
      default:
        return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}
