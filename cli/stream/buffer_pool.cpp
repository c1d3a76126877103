#include "cli/stream/buffer_pool.h"

#include <new>

#include "cli/stream/piece.h"

namespace gpucrypt::cli {
namespace {

constexpr std::align_val_t kPageAlignment{4096};

}  // namespace

void BufferPool::Release::operator()(unsigned char* memory) const {
  if (pinned_by != nullptr) {
    pinned_by->release(pinned_by, memory);
  } else {
    OPENSSL_cleanse(memory, kPieceCapacity);
    operator delete(memory, kPageAlignment);
  }
}

BufferPool::Lease::Lease(BufferPool& pool) : pool_(pool) {
  const std::lock_guard lock(pool.mutex_);
  if (pool.idle_.empty()) {
    pool.idle_.reserve(++pool.buffer_count_);  // So that giving it back can't fail.
    buffer_ = Buffer(static_cast<unsigned char*>(operator new(kPieceCapacity, kPageAlignment)),
                     Release{nullptr});
  } else {
    buffer_ = std::move(pool.idle_.back());
    pool.idle_.pop_back();
  }
}

BufferPool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(buffer_));
}

void BufferPool::Lease::pin_if_useful() {
  if (buffer_.get_deleter().pinned_by != nullptr || pool_.pinning_failed_ ||
      pool_.module_.text(GPUCRYPT_PARAM_GPU_STATE) != "ready") {
    return;
  }
  const gpucrypt_allocator& allocator = pool_.module_.allocator();
  if (void* memory = allocator.allocate_pinned(&allocator, kPieceCapacity)) {
    buffer_ = Buffer(static_cast<unsigned char*>(memory), Release{&allocator});
  } else {
    pool_.pinning_failed_ = true;
  }
}

}  // namespace gpucrypt::cli
