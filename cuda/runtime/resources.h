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

  const Context& context() const { return context_; }
  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  bool is_on_device() const { return source_ == Source::device; }
  // Whether a forked child has a copy of its own. It shares, or lacks, what the driver allocated.
  bool is_private_mapping() const { return source_ == Source::our_mapping; }

 private:
  enum class Source : uint8_t { device, our_mapping, drivers_mapping };

  bool map_and_register(Forks forks);
  void allocate_pinned(Forks forks);

  const Context& context_;
  size_t size_;
  Source source_ = Source::device;
  uint8_t* data_ = nullptr;
};

// A stream that neither waits for the host program's nor holds them up. All but its constructor and
// destructor need a Context::Scope.
class Stream {
 public:
  explicit Stream(const Context& context);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  CUstream handle() const { return handle_; }

  void copy(void* to, const void* from, size_t size) const;
  // Returns false, with some of the bytes or none on their way, if the driver refuses that memory.
  bool try_copy(void* to, const void* from, size_t size) const;
  void zero(void* address, size_t size) const;

  bool is_idle() const;
  void wait() const;

 private:
  const Context& context_;
  CUstream handle_ = nullptr;
};

}  // namespace gpucrypt::gpu
