// Hands out a job's bytes in order, to CPU workers and GPU lanes alike, so the faster takes more.
#pragma once

#include <atomic>
#include <mutex>

#include "cuda/gpu.h"
#include "provider/engine/job.h"

namespace gpucrypt {

using gpu::Pieces;

// The first `size` bytes from `offset` in a message. CBC's chaining block is that of offset 0.
gpu::Piece make_piece(const Job& job, const ExpandedKey* key, size_t message, size_t offset,
                      size_t size);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps the lock's cache line apart.
class Cursor {
 public:
  // `key` may be null if no GPU will take part.
  Cursor(const Job& job, const ExpandedKey* key, gpu::Gpus& gpus, int device)
      : job_(job), key_(key), gpus_(gpus), device_(device), bytes_left_(job.bytes) {}

  bool is_exhausted() const { return exhausted_; }
  size_t bytes_left() const { return bytes_left_.load(std::memory_order_relaxed); }
  // Replaces `pieces` with the next that fit, and returns their bytes. A message that can't be cut
  // comes whole, and alone if it is too long.
  size_t claim(gpu::Room room, Pieces& pieces);
  void deliver(std::span<const gpu::Piece> pieces);
  void cancel() { exhausted_ = true; }

 private:
  size_t claim_whole(std::unique_lock<std::mutex>& lock, size_t count, Pieces& pieces);
  void save_chain(const uint8_t* end);

  const Job& job_;
  const ExpandedKey* key_;
  gpu::Gpus& gpus_;
  int device_;
  std::atomic<bool> exhausted_{false};

  alignas(64) std::mutex mutex_;
  std::atomic<size_t> bytes_left_;
  size_t message_ = 0;
  size_t offset_ = 0;
  Block chain_{};
};

}  // namespace gpucrypt
