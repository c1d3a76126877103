#include "provider/engine/coalescer.h"

#include <algorithm>
#include <thread>

#include "provider/engine/counters.h"
#include "provider/engine/threads.h"

namespace gpucrypt {
namespace {

// Few enough for updates to queue up behind them, and enough to overlap copies with kernels.
constexpr size_t kGroupsInFlightPerGpu = 6;
// Past this, the leader's copying takes longer than the launch that it saves.
constexpr size_t kGroupBytes = size_t{512} << 10;
constexpr size_t kMostUpdatesPerGroup = 64;
// Waking a sleeping thread takes as long as a launch. Yielding lets the others, who may outnumber
// the cores, bring their updates meanwhile.
constexpr std::chrono::microseconds kLongestYielding{300};

}  // namespace

void Coalescer::run(const gpu::Work& work, gpu::HostPiece& piece) {
  auto lock = lock_eagerly(mutex_);
  std::shared_ptr<Group> group = find_open(work, piece.size);
  const bool leading = !group;
  if (leading) {
    group = std::make_shared<Group>();
    group->work = work;
    group->pieces.reserve(kMostUpdatesPerGroup);
    open_.push_back(group);
  }
  const size_t place = group->pieces.size();
  group->pieces.push_back(piece);
  group->bytes += piece.size;

  if (leading) {
    lead(group, lock);
  } else {
    lock.unlock();
    poll_until<std::this_thread::yield>(kLongestYielding, [&] { return group->done != 0; });
    group->done.wait(0);
  }
  if (group->failure) {
    std::rethrow_exception(group->failure);
  }
  piece.result = group->pieces[place].result;
}

std::shared_ptr<Coalescer::Group> Coalescer::find_open(const gpu::Work& work, size_t size) const {
  const gpu::Room room = gpus_.room(work);
  const auto found = std::ranges::find_if(open_, [&](const auto& group) {
    return group->work.operation == work.operation &&
           group->bytes + size <= std::min(room.bytes, kGroupBytes) &&
           group->pieces.size() < std::min({room.pieces, room.keys, kMostUpdatesPerGroup});
  });
  return found != open_.end() ? *found : nullptr;
}

// The thread that opened a group launches it for all. Releases the lock.
void Coalescer::lead(const std::shared_ptr<Group>& group, std::unique_lock<std::mutex>& lock) {
  const size_t most = kGroupsInFlightPerGpu * std::max<size_t>(gpus_.ready_count(), 1);
  const auto may_launch = [&] { return in_flight_ < most; };
  if (!may_launch()) {
    lock.unlock();
    poll_until<std::this_thread::yield>(kLongestYielding, may_launch);
    lock = lock_eagerly(mutex_);
    launch_ended_.wait(lock, may_launch);
  }
  std::erase(open_, group);
  ++in_flight_;
  lock.unlock();
  try {
    const gpu::SlotLease slot = gpus_.acquire(gpu::kAnyDevice, /*wait=*/true, /*will_stage=*/true);
    slot->submit(group->work, group->pieces);
    count(Counter::staged_bytes, slot->finish());
    count(Counter::gpu_launches);
  } catch (...) {
    group->failure = std::current_exception();
  }
  lock = lock_eagerly(mutex_);
  --in_flight_;
  lock.unlock();
  // The next launch first, so that it overlaps the waking of this one's members.
  launch_ended_.notify_one();
  group->done = 1;
  group->done.notify_all();
}

}  // namespace gpucrypt
