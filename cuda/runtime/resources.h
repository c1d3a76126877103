// Owners of a context's memory and streams. The context must outlive them.
#pragma once

#include "cuda/runtime/context.h"

namespace gpucrypt::gpu {

// Pinned or device memory. Pinned memory stays out of core dumps.
class Buffer {
 public:
  enum class Forks : uint8_t { inherit, exclude };

  Buffer(const Context& context, Memory memory, size_t size, Forks forks = Forks::exclude);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  // A lost device can't be wiped, but then nothing can read it either.
  void wipe(size_t size) const noexcept;

 private:
  const Context& context_;
  Memory memory_;
  size_t size_;
  uint8_t* data_ = nullptr;
};

class Stream {
 public:
  explicit Stream(const Context& context);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  CUstream handle() const { return handle_; }
  // Needs a Context::Scope.
  void copy(void* to, const void* from, size_t size) const;
  // Waits, even for work that has failed.
  void drain() const noexcept;

 private:
  const Context& context_;
  CUstream handle_ = nullptr;
};

}  // namespace gpucrypt::gpu
