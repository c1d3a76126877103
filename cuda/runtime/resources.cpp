#include "cuda/runtime/resources.h"

#include <sys/mman.h>

#include <cstring>

namespace gpucrypt::gpu {
namespace {

// For clean-up, where a failure leaves nothing more to be done.
template <class Action>
void attempt(const Context& context, Action action) noexcept {
  try {
    const Context::Scope scope(context);
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Our own mapping rather than cuMemHostAlloc's, so that we choose who else gets to see it.
uint8_t* allocate_pinned(size_t size, Buffer::Forks forks) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw Error("out of host memory for a pinned buffer");
  }
  madvise(memory, size, MADV_HUGEPAGE);
  try {
    if (madvise(memory, size, MADV_DONTDUMP) != 0 ||
        (forks == Buffer::Forks::exclude && madvise(memory, size, MADV_DONTFORK) != 0)) {
      throw Error("a pinned buffer can't be kept out of core dumps and child processes");
    }
    GPUCRYPT_CUDA(cuMemHostRegister, memory, size, CU_MEMHOSTREGISTER_PORTABLE);
  } catch (...) {
    munmap(memory, size);
    throw;
  }
  return static_cast<uint8_t*>(memory);
}

}  // namespace

Buffer::Buffer(const Context& context, Memory memory, size_t size, Forks forks)
    : context_(context), memory_(memory), size_(size) {
  const Context::Scope scope(context);
  if (memory == Memory::pinned) {
    data_ = allocate_pinned(size, forks);
  } else {
    CUdeviceptr address = 0;
    GPUCRYPT_CUDA(cuMemAlloc, &address, size);
    data_ = to_pointer(address);
  }
}

Buffer::~Buffer() {
  if (memory_ == Memory::pinned) {
    attempt(context_, [&] { driver().cuMemHostUnregister(data_); });
    munmap(data_, size_);
  } else {
    attempt(context_, [&] { driver().cuMemFree(device_address(data_)); });
  }
}

void Buffer::wipe(size_t size) const noexcept {
  if (memory_ == Memory::pinned) {
    explicit_bzero(data_, size);
  } else if (size != 0) {
    attempt(context_, [&] { context_.zero(data_, size); });
  }
}

Stream::Stream(const Context& context) : context_(context) {
  const Context::Scope scope(context);
  GPUCRYPT_CUDA(cuStreamCreate, &handle_, CU_STREAM_NON_BLOCKING);
}

Stream::~Stream() {
  attempt(context_, [&] { driver().cuStreamDestroy(handle_); });
}

void Stream::copy(void* to, const void* from, size_t size) const {
  GPUCRYPT_CUDA(cuMemcpyAsync, device_address(to), device_address(from), size, handle_);
}

void Stream::drain() const noexcept {
  attempt(context_, [&] { driver().cuStreamSynchronize(handle_); });
}

}  // namespace gpucrypt::gpu
