#include "provider/module/allocator.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "provider/engine/engine.h"
#include "provider/module/provider.h"

namespace gpucrypt {
namespace {

const Provider& provider_of(const gpucrypt_allocator* self) {
  return *reinterpret_cast<const Allocator*>(self)->provider;
}

// Programs try for pinned memory and make do without, so a refusal leaves the error queue alone.
template <gpu::Memory Kind>
void* allocate_on(const gpucrypt_allocator* self, int device, size_t size) noexcept {
  if (provider_of(self).options.backend == Backend::cpu) {
    return nullptr;
  }
  const CancellationDeferred deferred;
  try {
    return Engine::instance().access().allocate(device, Kind, size);
  } catch (const std::exception&) {
    return nullptr;
  }
}

template <gpu::Memory Kind>
void* allocate(const gpucrypt_allocator* self, size_t size) noexcept {
  static_assert(GPUCRYPT_ANY_DEVICE == gpu::kAnyDevice);
  return allocate_on<Kind>(self, GPUCRYPT_ANY_DEVICE, size);
}

void release(const gpucrypt_allocator* self, void* buffer) noexcept {
  const CancellationDeferred deferred;
  provider_of(self).loader.guard([&] {
    if (buffer != nullptr) {
      Engine::instance().access().gpus().deallocate(buffer);
    }
    return true;
  });
}

// Where CUDA is out of reach, as in a forked child, device memory looks like any other. Reading
// through the kernel gives an error where reading it ourselves would be fatal.
void require_host_memory(const void* address) {
  char byte = 0;
  const iovec to = {&byte, 1};
  const iovec from = {const_cast<void*>(address), 1};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT) {
    const char* obstacle = gpu::obstacle();
    throw std::invalid_argument(
        std::string("the address is not in host memory, and ") +
        (obstacle != nullptr ? obstacle : "CUDA is not running in this process"));
  }
}

int copy(const gpucrypt_allocator* self, void* to, const void* from, size_t size) noexcept {
  if (size == 0) {
    return 1;
  }
  const CancellationDeferred deferred;
  return provider_of(self).loader.guard([&] {
    GpuAccess& access = Engine::instance().access();
    const int device = std::max(access.gpus().locate(to).device, access.gpus().locate(from).device);
    if (device != gpu::kAnyDevice) {
      access.start(device);
      access.gpus().wait_for_stream(device, 0);
      access.gpus().copy(device, to, from, size);
      return 1;
    }
    if (!access.gpus().is_open(gpu::kAnyDevice)) {
      require_host_memory(to);
      require_host_memory(from);
    }
    std::memmove(to, from, size);
    return 1;
  });
}

}  // namespace

constinit const gpucrypt_allocator kAllocatorFunctions = {
    allocate<gpu::Memory::pinned>, allocate<gpu::Memory::device>, release, copy};

constinit const gpucrypt_device_allocator kDeviceAllocatorFunctions = {
    allocate_on<gpu::Memory::pinned>, allocate_on<gpu::Memory::device>};

}  // namespace gpucrypt
