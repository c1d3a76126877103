#include "cuda/runtime/resources.h"

#include <sys/mman.h>

#include <algorithm>

#include "cuda/runtime/pointers.h"

namespace gpucrypt::gpu {
namespace {

bool hide_from_others(void* memory, size_t size, Buffer::Forks forks) {
  return madvise(memory, size, MADV_DONTDUMP) == 0 &&
         (forks == Buffer::Forks::inherit || madvise(memory, size, MADV_DONTFORK) == 0);
}

// The driver would do this under its lock, which every other thread's next launch waits for. A
// large buffer is left to it, since it can report that there isn't the memory.
void fault_in(void* memory, size_t size) {
  constexpr size_t kLargest = size_t{16} << 20;
  constexpr size_t kSmallestPage = 4096;
  for (size_t offset = 0; offset < size && size <= kLargest; offset += kSmallestPage) {
    static_cast<volatile uint8_t*>(memory)[offset] = 0;
  }
}

constexpr const char* kCannotHide =
    "a pinned buffer can't be kept out of core dumps and child processes";

// The driver may refuse a transfer that runs from one reservation of addresses into the next. This
// calls enqueue(offset, size) for the whole, or failing that for each reservation's part.
template <class Enqueue>
CUresult enqueue_by_parts(const void* to, const void* from, size_t size, Enqueue enqueue) {
  const auto part_at = [](const void* base, size_t offset) {
    return bytes_left_in_range(static_cast<const uint8_t*>(base) + offset);
  };
  for (size_t offset = 0;;) {
    const CUresult result = enqueue(offset, size - offset);
    if (result != CUDA_ERROR_INVALID_VALUE) {
      return result;
    }
    const size_t part = std::min(part_at(to, offset), part_at(from, offset));
    if (part >= size - offset) {
      return result;
    }
    if (const CUresult first = enqueue(offset, part); first != CUDA_SUCCESS) {
      return first;
    }
    offset += part;
  }
}

CUresult enqueue_copy(void* to, const void* from, size_t size, CUstream stream) {
  return enqueue_by_parts(to, from, size, [&](size_t offset, size_t part) {
    return driver().cuMemcpyAsync(device_address(to) + offset, device_address(from) + offset, part,
                                  stream);
  });
}

}  // namespace

Buffer::Buffer(const Context& context, Memory memory, size_t size, Forks forks)
    : context_(context), size_(size) {
  const Context::Scope scope(context);
  if (memory == Memory::device) {
    CUdeviceptr address = 0;
    GPUCRYPT_CUDA(cuMemAlloc, &address, size);
    data_ = to_pointer(address);
  } else if (!map_and_register(forks)) {
    allocate_pinned(forks);
  }
}

// A mapping of our own can have huge pages, and a child gets a copy of it rather than a share.
// Returns false where the GPU can't register memory, as under confidential computing.
bool Buffer::map_and_register(Forks forks) {
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw DriverError(CUDA_ERROR_OUT_OF_MEMORY, "out of host memory for a pinned buffer");
  }
  madvise(memory, size_, MADV_HUGEPAGE);
  if (!hide_from_others(memory, size_, forks)) {
    munmap(memory, size_);
    throw Error(kCannotHide);
  }
  fault_in(memory, size_);
  const CUresult result = driver().cuMemHostRegister(memory, size_, CU_MEMHOSTREGISTER_PORTABLE);
  if (result == CUDA_SUCCESS) {
    source_ = Source::our_mapping;
    data_ = static_cast<uint8_t*>(memory);
    return true;
  }
  munmap(memory, size_);
  if (result != CUDA_ERROR_NOT_SUPPORTED && result != CUDA_ERROR_NOT_PERMITTED) {
    check(result, "cuMemHostRegister");
  }
  return false;
}

void Buffer::allocate_pinned(Forks forks) {
  // The driver packs smaller buffers together, and our advice must not fall on anyone else's.
  constexpr size_t kUnit = size_t{2} << 20;
  const size_t size = std::max(size_, kUnit);
  void* memory = nullptr;
  GPUCRYPT_CUDA(cuMemHostAlloc, &memory, size, CU_MEMHOSTALLOC_PORTABLE);
  if (!hide_from_others(memory, size, forks)) {
    driver().cuMemFreeHost(memory);
    throw Error(kCannotHide);
  }
  source_ = Source::drivers_mapping;
  data_ = static_cast<uint8_t*>(memory);
}

Buffer::~Buffer() {
  switch (source_) {
    case Source::device:
      context_.attempt([&] { driver().cuMemFree(device_address(data_)); });
      break;
    case Source::our_mapping:
      context_.attempt([&] { driver().cuMemHostUnregister(data_); });
      munmap(data_, size_);
      break;
    case Source::drivers_mapping:
      context_.attempt([&] { driver().cuMemFreeHost(data_); });
      break;
  }
}

Stream::Stream(const Context& context) : context_(context) {
  const Context::Scope scope(context);
  GPUCRYPT_CUDA(cuStreamCreate, &handle_, CU_STREAM_NON_BLOCKING);
}

Stream::~Stream() {
  context_.attempt([&] { driver().cuStreamDestroy(handle_); });
}

void Stream::copy(void* to, const void* from, size_t size) const {
  check(enqueue_copy(to, from, size, handle_), "cuMemcpyAsync");
}

bool Stream::try_copy(void* to, const void* from, size_t size) const {
  const CUresult result = enqueue_copy(to, from, size, handle_);
  if (result == CUDA_ERROR_INVALID_VALUE) {
    return false;
  }
  check(result, "cuMemcpyAsync");
  return true;
}

void Stream::zero(void* address, size_t size) const {
  const auto enqueue = [&](size_t offset, size_t part) {
    return driver().cuMemsetD8Async(device_address(address) + offset, 0, part, handle_);
  };
  check(enqueue_by_parts(address, address, size, enqueue), "cuMemsetD8Async");
}

bool Stream::is_idle() const {
  const CUresult result = driver().cuStreamQuery(handle_);
  if (result == CUDA_ERROR_NOT_READY) {
    return false;
  }
  check(result, "cuStreamQuery");
  return true;
}

void Stream::wait() const { GPUCRYPT_CUDA(cuStreamSynchronize, handle_); }

}  // namespace gpucrypt::gpu
