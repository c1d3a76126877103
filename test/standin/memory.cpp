// Device and pinned memory. A device address is inaccessible, and stands for memory elsewhere.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "test/standin/state.h"

namespace standin {
namespace {

constexpr size_t kDeviceMemory = size_t{8} << 30;
constexpr uintptr_t kReservationUnit = uintptr_t{2} << 20;
constexpr size_t kLargestInspected = size_t{1} << 20;
const bool kRefusesToRegister = variable("STANDIN_NO_REGISTER", 0) != 0;

struct Allocation {
  uintptr_t address;
  size_t size;
  uint8_t* contents;
  CUcontext owner;    // null for pinned memory
  void* reservation;  // the inaccessible mapping around an address from cuMemAlloc()
  bool is_read_only = false;

  bool is_from_map() const { return owner != nullptr && reservation == nullptr; }
};

std::atomic<uint64_t> unwiped_frees{0};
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
  const Allocation& freed = node.mapped();
  if (freed.size <= kLargestInspected &&
      std::any_of(freed.contents, freed.contents + freed.size, std::identity())) {
    ++unwiped_frees;
  }
  return freed;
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

// The addresses of cuMemAddressReserve(), which hands them out in order, and what lies behind them.
struct Arena {
  static constexpr size_t kSize = size_t{256} << 20;

  uintptr_t begin = (reinterpret_cast<uintptr_t>(map_memory(reserved_size(kSize), PROT_NONE)) |
                     (kReservationUnit - 1)) +
                    1;
  uint8_t* contents = static_cast<uint8_t*>(map_memory(kSize, PROT_READ | PROT_WRITE));
  std::atomic<size_t> used{0};
};

Arena& arena() {
  static Arena only;
  return only;
}

// A transfer may not run from one reservation into the next, though a kernel may.
bool spans_reservations(uintptr_t address, size_t size) {
  const auto allocation = find(address);
  return allocation && allocation->is_from_map() &&
         size > allocation->address + allocation->size - address;
}

}  // namespace

uint8_t* reach(const void* address, size_t size) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const auto allocation = find(number);
  return static_cast<uint8_t*>(allocation ? within(*allocation, number, size) : pointer(number));
}

Reachable allocation_at(const void* address, CUcontext context) {
  const auto allocation = find(reinterpret_cast<uintptr_t>(address));
  if (!allocation ||
      (allocation->owner != nullptr && allocation->owner->device != context->device)) {
    misuse("an address is not in this device's memory");
  }
  if (allocation->is_from_map()) {
    return {arena().begin, arena().used, arena().contents};
  }
  return {allocation->address, allocation->size, allocation->contents};
}

uint8_t* reach_device(const void* address, size_t size, CUcontext context) {
  const Reachable whole = allocation_at(address, context);
  return within({whole.begin, whole.size, whole.contents, nullptr, nullptr},
                reinterpret_cast<uintptr_t>(address), size);
}

}  // namespace standin

using standin::pointer;

uint64_t standin_unwiped_frees() { return standin::unwiped_frees; }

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
  standin::drain_context(standin::current_context());
  const standin::Allocation allocation = standin::remove(dptr);
  munmap(allocation.contents, allocation.size);
  munmap(allocation.reservation, standin::reserved_size(allocation.size));
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned Flags) {
  STANDIN_ENTER(enter_context)
  if (standin::kRefusesToRegister) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  const auto address = reinterpret_cast<uintptr_t>(p);
  if (standin::find(address)) {
    return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  }
  standin::add({address, bytesize, static_cast<uint8_t*>(p), nullptr, nullptr,
                (Flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0});
  return CUDA_SUCCESS;
}

// Never refused, since the caller is about to unmap the memory, and its address may be used again.
CUresult cuMemHostUnregister(void* p) {
  standin::remove(reinterpret_cast<uintptr_t>(p));
  return CUDA_SUCCESS;
}

// Shared, as a real driver's is, so a forked child that writes there changes its parent's.
CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned /*Flags*/) {
  STANDIN_ENTER(enter_context)
  *pp = mmap(nullptr, bytesize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (*pp == MAP_FAILED) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  standin::add(
      {reinterpret_cast<uintptr_t>(*pp), bytesize, static_cast<uint8_t*>(*pp), nullptr, nullptr});
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* p) {
  munmap(p, standin::remove(reinterpret_cast<uintptr_t>(p)).size);
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t /*alignment*/,
                             CUdeviceptr /*addr*/, unsigned long long /*flags*/) {
  STANDIN_ENTER(enter_context)
  const size_t offset = standin::arena().used.fetch_add(size);
  *ptr = standin::arena().begin + offset;
  return offset + size <= standin::Arena::kSize ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t /*size*/,
                     const CUmemAllocationProp* /*prop*/, unsigned long long /*flags*/) {
  *handle = 1;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*handle*/, unsigned long long /*flags*/) {
  STANDIN_ENTER(enter_context)
  standin::add({ptr, size, standin::arena().contents + (ptr - standin::arena().begin),
                standin::current_context(), nullptr});
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr /*ptr*/, size_t /*size*/, const CUmemAccessDesc* /*desc*/,
                        size_t /*count*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  STANDIN_ENTER(enter_context)
  if (standin::find(dst).value_or(standin::Allocation{}).is_read_only ||
      standin::spans_reservations(dst, ByteCount) || standin::spans_reservations(src, ByteCount)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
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
  if (standin::spans_reservations(dstDevice, N)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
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
      case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *static_cast<unsigned*>(data[i]) = found.reservation != nullptr ? 1 : 0;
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
