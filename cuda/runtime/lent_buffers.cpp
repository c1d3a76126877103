#include "cuda/runtime/lent_buffers.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {
namespace {

using Buffers = std::map<void*, std::unique_ptr<Buffer>>;

std::mutex buffers_mutex;    // held across a fork, so that the child finds the map whole
Buffers* buffers = nullptr;  // never destroyed: CUDA may have shut down by then

void guard_against_forks() {
  static std::once_flag once;
  std::call_once(once, [] {
    const auto unlock = [] { buffers_mutex.unlock(); };
    if (pthread_atfork([] { buffers_mutex.lock(); }, unlock, unlock) != 0) {
      throw std::bad_alloc();
    }
  });
}

// A release cannot fail. A context that does runs no more work, so there is nothing to wait for.
template <class Step>
void ignoring_errors(Step step) noexcept {
  try {
    step();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

void wait_for_context(CUcontext context) {
  const CurrentContext scope(context);
  wait_for_current_context();
}

// As cudaFree() and cudaFreeHost() do. Every GPU can reach pinned memory.
void wait_for_users(const Buffer& buffer) noexcept {
  const Context& context = buffer.context();
  context.attempt(wait_for_current_context);
  ignoring_errors([&] {
    if (CUcontext callers = current_context(); callers != nullptr && callers != context.handle()) {
      wait_for_context(callers);
    }
  });
  int devices = 0;
  if (buffer.is_on_device() || driver().cuDeviceGetCount(&devices) != CUDA_SUCCESS) {
    return;
  }
  for (int index = 0; index < devices; ++index) {
    ignoring_errors([&] {
      if (PrimaryContext::is_active(index)) {
        if (const PrimaryContext primary(index); primary.handle() != context.handle()) {
          wait_for_context(primary.handle());
        }
      }
    });
  }
}

void wipe(const Buffer& buffer) noexcept {
  if (!buffer.is_on_device()) {
    explicit_bzero(buffer.data(), buffer.size());
    return;
  }
  buffer.context().attempt([&] {
    const Stream stream(buffer.context());
    stream.zero(buffer.data(), buffer.size());
    stream.wait();
  });
}

}  // namespace

void* lend_buffer(const Context& context, Memory memory, size_t size) {
  guard_against_forks();
  auto buffer =
      std::make_unique<Buffer>(context, memory, std::max<size_t>(size, 1), Buffer::Forks::inherit);
  void* address = buffer->data();
  const std::lock_guard lock(buffers_mutex);
  if (buffers == nullptr) {
    buffers = new Buffers;
  }
  buffers->emplace(address, std::move(buffer));
  return address;
}

void take_back_buffer(void* address) noexcept {
  std::optional<Permit> permit;
  ignoring_errors([&] { permit.emplace(); });

  std::unique_lock lock(buffers_mutex);
  if (buffers == nullptr || !buffers->contains(address)) {
    return;
  }
  if (!permit) {
    // In a forked child, or at exit. The driver is out of reach, so the buffer stays allocated, and
    // only the pages of our own mapping can be wiped and given back.
    if (const Buffer& buffer = *buffers->at(address); buffer.is_private_mapping()) {
      wipe(buffer);
      madvise(buffer.data(), buffer.size(), MADV_DONTNEED);
    }
    return;
  }
  const Buffers::node_type node = buffers->extract(address);
  lock.unlock();
  wait_for_users(*node.mapped());
  wipe(*node.mapped());
}

}  // namespace gpucrypt::gpu
