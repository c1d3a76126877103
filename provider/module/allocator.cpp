#include "provider/module/allocator.h"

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

int copy(const gpucrypt_allocator* self, void* to, const void* from, size_t size) noexcept {
  const CancellationDeferred deferred;
  return provider_of(self).loader.guard([&] {
    gpu::Gpus& gpus = Engine::instance().access().gpus();
    const int device = std::max(gpus.locate(to).device, gpus.locate(from).device);
    if (size != 0 && device == gpu::kAnyDevice) {
      std::memmove(to, from, size);
    } else if (size != 0) {
      Engine::instance().access().start(device);
      gpus.copy(device, to, from, size);
    }
    return 1;
  });
}

}  // namespace

constinit const gpucrypt_allocator kAllocatorFunctions = {
    allocate<gpu::Memory::pinned>, allocate<gpu::Memory::device>, release, copy};

constinit const gpucrypt_device_allocator kDeviceAllocatorFunctions = {
    allocate_on<gpu::Memory::pinned>, allocate_on<gpu::Memory::device>};

}  // namespace gpucrypt
