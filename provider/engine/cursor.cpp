#include "provider/engine/cursor.h"

#include "ciphers/counter.h"
#include "provider/cpu/block.h"
#include "provider/engine/threads.h"

namespace gpucrypt {
namespace {

// A whole number of bitsliced passes on every CPU, and of rows in every kernel.
constexpr size_t kCutUnit = 8192;

}  // namespace

gpu::Piece make_piece(const Job& job, const ExpandedKey* key, size_t message, size_t offset,
                      size_t size) {
  const Operation operation = job.key.operation();
  const gpucrypt_message& whole = job.messages[message];
  gpu::Piece piece{};
  piece.in = input_of(whole) + offset;
  piece.out = output_of(whole) + offset;
  piece.key = key;
  piece.message = message;
  piece.size = uint32_t(size);
  if (operation.mode != Mode::ecb && job.whole_gcm_list == nullptr) {
    piece.iv = operation.is_des() ? to_block({whole.iv, 8}) : to_block({whole.iv, 16});
  }
  if (operation.uses_counter()) {
    piece.iv = advance_counter(piece.iv, offset / sizeof(Block), operation.mode);
    piece.blocks_after = uint32_t((whole.length - offset - size + 15) / sizeof(Block));
  }
  return piece;
}

size_t Cursor::claim(gpu::Room room, Pieces& pieces) {
  const Operation operation = job_.key.operation();
  const bool whole_gcm = job_.whole_gcm_list != nullptr;
  const bool may_cut = !operation.is_serial() && !whole_gcm;
  pieces.clear();
  pieces.reserve(std::min(room.pieces, job_.messages.size()));
  size_t bytes = 0;

  auto lock = lock_eagerly(mutex_);
  const size_t count = std::min(room.pieces, job_.messages.size() - message_);
  if (!exhausted_ && offset_ == 0 && job_.longest <= room.bytes / count) {
    return claim_whole(lock, count, pieces);
  }
  while (!exhausted_ && pieces.size() < room.pieces && bytes < room.bytes) {
    const size_t left = job_.messages[message_].length - offset_;
    size_t size = left;
    if (left > room.bytes - bytes) {
      size = may_cut ? (room.bytes - bytes) / kCutUnit * kCutUnit : 0;
      if (size == 0 && !pieces.empty()) {
        break;
      }
      size = size != 0 ? size : may_cut ? std::min(left, kCutUnit) : left;
    }
    if (size != 0 || whole_gcm) {
      gpu::Piece& piece = pieces.emplace_back(make_piece(job_, key_, message_, offset_, size));
      if (operation.mode == Mode::cbc && offset_ != 0) {
        piece.iv = chain_;
      }
      if (operation.mode == Mode::cbc && size != left) {
        save_chain(piece.in + size);
      }
    }
    bytes += size;
    offset_ = size == left ? 0 : offset_ + size;
    if (size == left && ++message_ == job_.messages.size()) {
      exhausted_ = true;
    }
  }
  bytes_left_.fetch_sub(bytes, std::memory_order_relaxed);
  return bytes;
}

// Messages that are sure to fit needn't be read under the lock.
size_t Cursor::claim_whole(std::unique_lock<std::mutex>& lock, size_t count, Pieces& pieces) {
  const size_t first = message_;
  message_ += count;
  if (message_ == job_.messages.size()) {
    exhausted_ = true;
  }
  lock.unlock();
  size_t bytes = 0;
  for (size_t index = first; index < first + count; ++index) {
    const size_t size = job_.messages[index].length;
    if (size != 0 || job_.whole_gcm_list != nullptr) {
      pieces.push_back(make_piece(job_, key_, index, 0, size));
    }
    bytes += size;
  }
  bytes_left_.fetch_sub(bytes, std::memory_order_relaxed);
  return bytes;
}

// Read as the piece is handed out, before anyone can have written over it in place.
void Cursor::save_chain(const uint8_t* end) {
  const size_t size = job_.key.operation().block_size();
  if (job_.placement.input_on_device) {
    gpus_.copy(device_, &chain_, end - size, size);
  } else {
    chain_ = to_block({end - size, size});
  }
}

void Cursor::deliver(std::span<const gpu::Piece> pieces) {
  if (job_.results.empty()) {
    return;
  }
  const auto lock = lock_eagerly(mutex_);
  for (const gpu::Piece& piece : pieces) {
    job_.results[piece.message] = job_.results[piece.message] ^ piece.result;
  }
}

}  // namespace gpucrypt
