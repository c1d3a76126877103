#include "provider/engine/batcher.h"

#include <algorithm>
#include <thread>

#include "provider/engine/counters.h"
#include "provider/engine/threads.h"

namespace gpucrypt {
namespace {

// Few enough for updates to queue up behind them, and enough to overlap copies with kernels.
constexpr size_t kBatchesInFlightPerGpu = 6;
// Past this, the leader's copying takes longer than the launch that it saves.
constexpr size_t kBatchBytes = size_t{512} << 10;
constexpr size_t kMostUpdatesPerBatch = 64;
// Waking a sleeping thread takes as long as a launch. Yielding lets the others, who may outnumber
// the cores, bring their updates meanwhile.
constexpr std::chrono::microseconds kLongestYielding{300};

}  // namespace

void Batcher::run(const gpu::Work& work, gpu::Piece& piece) {
  auto lock = lock_eagerly(mutex_);
  std::shared_ptr<Batch> batch = find_open(work, piece.size);
  const bool leading = !batch;
  if (leading) {
    batch = std::make_shared<Batch>();
    batch->work = work;
    batch->pieces.reserve(kMostUpdatesPerBatch);
    open_.push_back(batch);
  }
  const size_t place = batch->pieces.size();
  batch->pieces.push_back(piece);
  batch->bytes += piece.size;

  if (leading) {
    lead(batch, lock);
  } else {
    lock.unlock();
    poll_until<std::this_thread::yield>(kLongestYielding, [&] { return batch->done != 0; });
    batch->done.wait(0);
  }
  if (batch->failure) {
    std::rethrow_exception(batch->failure);
  }
  piece.result = batch->pieces[place].result;
}

std::shared_ptr<Batcher::Batch> Batcher::find_open(const gpu::Work& work, size_t size) const {
  const gpu::Room room = gpus_.room(work);
  const auto found = std::ranges::find_if(open_, [&](const auto& batch) {
    return batch->work.operation == work.operation &&
           batch->bytes + size <= std::min(room.bytes, kBatchBytes) &&
           batch->pieces.size() < std::min({room.pieces, room.keys, kMostUpdatesPerBatch});
  });
  return found != open_.end() ? *found : nullptr;
}

// The thread that opened a batch launches it for all. Releases the lock.
void Batcher::lead(const std::shared_ptr<Batch>& batch, std::unique_lock<std::mutex>& lock) {
  const size_t most = kBatchesInFlightPerGpu * std::max<size_t>(gpus_.ready_count(), 1);
  const auto may_launch = [&] { return in_flight_ < most; };
  if (!may_launch()) {
    lock.unlock();
    poll_until<std::this_thread::yield>(kLongestYielding, may_launch);
    lock = lock_eagerly(mutex_);
    launch_ended_.wait(lock, may_launch);
  }
  std::erase(open_, batch);
  ++in_flight_;
  lock.unlock();
  try {
    const gpu::SlotLease slot = gpus_.acquire(gpu::kAnyDevice, true);
    slot->submit(batch->work, batch->pieces);
    count(Counter::staged_bytes, slot->finish());
    count(Counter::gpu_launches);
  } catch (...) {
    batch->failure = std::current_exception();
  }
  lock = lock_eagerly(mutex_);
  --in_flight_;
  lock.unlock();
  // The next launch first, so that it overlaps the waking of this one's members.
  launch_ended_.notify_one();
  batch->done = 1;
  batch->done.notify_all();
}

}  // namespace gpucrypt
