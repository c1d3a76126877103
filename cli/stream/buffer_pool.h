#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cli/common/module.h"

namespace gpucrypt::cli {

// Buffers of kPieceCapacity bytes, kept from one file to the next and wiped at the end. They are
// pinned once a GPU is running. Asking for pinned memory any sooner would start CUDA, which costs
// more than most files do.
class BufferPool {
  struct Release {
    const gpucrypt_allocator* pinned_by;
    void operator()(unsigned char* memory) const;
  };
  using Buffer = std::unique_ptr<unsigned char, Release>;

 public:
  explicit BufferPool(const Module& module) : module_(module) {}

  // One thread's hold on a buffer.
  class Lease {
   public:
    explicit Lease(BufferPool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    [[nodiscard]] unsigned char* data() const { return buffer_.get(); }

    // Trades an ordinary buffer, and its contents, for a pinned one if a GPU has woken.
    void pin_if_useful();

   private:
    BufferPool& pool_;
    Buffer buffer_;
  };

 private:
  const Module& module_;
  std::atomic<bool> pinning_failed_ = false;
  std::mutex mutex_;
  std::vector<Buffer> idle_;
  std::size_t buffer_count_ = 0;
};

}  // namespace gpucrypt::cli
