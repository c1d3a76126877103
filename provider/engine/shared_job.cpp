#include "provider/engine/shared_job.h"

#include <algorithm>
#include <list>

namespace gpucrypt {
namespace {

// Chunks start long, to spare the cursor, and end short, so that the threads finish together.
constexpr size_t kShortestCpuMicroseconds = 16;
constexpr size_t kLongestCpuMicroseconds = 250;
constexpr size_t kPiecesPerCpuChunk = 256;
constexpr size_t kShortestGpuChunk = 256 << 10;
constexpr size_t kChunksPerQueue = 8;
// A staging thread copies one chunk while the other is away.
constexpr size_t kStagingDepth = 2;

}  // namespace

class SharedJob::Participant {
 public:
  Participant(SharedJob& shared, bool leading, std::optional<CpuRunner>& runner)
      : shared_(shared),
        job_(shared.job_),
        route_(shared.route_),
        leading_(leading),
        runner_(runner) {}

  ~Participant() {
    shared_.cpu_bytes_ += shares_.cpu_bytes;
    shared_.gpu_bytes_ += shares_.gpu_bytes;
  }
  Participant(const Participant&) = delete;
  Participant& operator=(const Participant&) = delete;

  void work() {
    const size_t shortest = cpu_bytes_in(job_.keys, kShortestCpuMicroseconds);
    const size_t longest = cpu_bytes_in(job_.keys, kLongestCpuMicroseconds);
    while (!shared_.cursor_.is_exhausted() && (leading_ || !shared_.workers_.crowded())) {
      if (feed_gpu()) {
        continue;
      }
      if (queue_.empty()) {
        const size_t half_share = shared_.cursor_.bytes_left() / (2 * (route_.helpers + 1));
        run_on_cpu(std::clamp(half_share, shortest, longest));
      } else if (should_work_while_waiting()) {
        run_on_cpu(shortest);
      } else {
        retire_oldest();
      }
    }
    while (!queue_.empty()) {
      retire_oldest();
    }
  }

  const Shares& shares() const { return shares_; }

 private:
  struct Launch {
    gpu::SlotLease slot;
    size_t bytes = 0;
  };

  size_t queue_depth() const {
    if (route_.memory.needs_staging()) {
      return std::min<size_t>(shared_.access_.streams(), kStagingDepth);
    }
    const bool any_device = route_.memory.device == gpu::kAnyDevice;
    // A chain takes several times as long in its kernel as on the link.
    const size_t depth = shared_.access_.streams() * (job_.operation().is_serial() ? 3 : 1);
    return depth * (any_device ? std::max<size_t>(gpus().ready_count(), 1) : 1);
  }

  gpu::Gpus& gpus() const { return shared_.access_.gpus(); }

  // Returns whether it got anywhere.
  bool feed_gpu() {
    const bool required = route_.gpu == GpuUse::required;
    if (route_.gpu == GpuUse::none || queue_.size() >= queue_depth() ||
        (!required && !shared_.access_.is_ready())) {
      spare_.clear();
      return false;
    }
    if (spare_.empty() && !acquire_spare(required && queue_.empty())) {
      return false;
    }
    Launch& launch = spare_.front();
    launch.bytes = shared_.cursor_.claim(shared_.gpu_chunk(), launch.slot->pieces());
    if (launch.slot->pieces().empty()) {
      return true;
    }
    if (attempt(launch, [&] { launch.slot->submit(route_.memory.work, launch.slot->pieces()); })) {
      queue_.splice(queue_.end(), spare_);
    }
    spare_.clear();
    return true;
  }

  bool acquire_spare(bool wait) {
    try {
      if (gpu::SlotLease slot =
              gpus().acquire(route_.memory.device, wait, route_.memory.needs_staging())) {
        spare_.emplace_back().slot = std::move(slot);
      }
    } catch (const std::exception&) {
      if (route_.gpu == GpuUse::required) {
        throw;
      }
    }
    return !spare_.empty();
  }

  // The time that a queue would wait goes to the cipher: where the link is slower than the copying,
  // and for chains, whose first and last kernels leave the link idle.
  bool should_work_while_waiting() {
    if (route_.gpu == GpuUse::required ||
        !(route_.memory.needs_staging() || job_.operation().is_serial())) {
      return false;
    }
    bool done = true;
    if (!attempt(queue_.front(), [&] { done = queue_.front().slot->is_done(); })) {
      queue_.pop_front();
      return true;
    }
    return !done;
  }

  void retire_oldest() {
    Launch& launch = queue_.front();
    if (!attempt(launch, [&] { count(Counter::staged_bytes, launch.slot->finish()); })) {
      queue_.pop_front();
      return;
    }
    count(Counter::gpu_launches);
    deliver(launch.slot->pieces(), launch.bytes, shares_.gpu_bytes);
    // Kept for the next chunk, since this core's cache already holds its buffer.
    spare_.clear();
    spare_.splice(spare_.end(), queue_, queue_.begin());
  }

  // If a step of a launch fails, its pieces go to the CPU, provided that their input is still
  // whole.
  template <class Step>
  bool attempt(Launch& launch, Step step) {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      shared_.access_.note_failure(error);
      if (route_.gpu == GpuUse::required ||
          (launch.slot->wrote_directly() && route_.memory.work.in_place)) {
        throw;
      }
    }
    run_pieces(launch.slot->pieces(), launch.bytes);
    return false;
  }

  void run_on_cpu(size_t bytes) {
    const bool could_wake_gpu =
        leading_ && route_.cpu_reason == Counter::no_gpu && route_.gpu == GpuUse::preferred;
    const auto start = could_wake_gpu ? Clock::now() : Clock::time_point{};
    const size_t claimed =
        shared_.cursor_.claim({in_whole_groups(bytes), kPiecesPerCpuChunk}, cpu_pieces_);
    run_pieces(cpu_pieces_, claimed);
    if (could_wake_gpu) {
      shared_.access_.charge((Clock::now() - start) / route_.callers);
    }
  }

  // Rounds a chunk up to whole groups of chains, as long as there is a group for every thread.
  size_t in_whole_groups(size_t bytes) const {
    if (!job_.keys.has_crypt_chains()) {
      return bytes;
    }
    const size_t group = cpu::kChainsAtOnce * (job_.summary.bytes / job_.messages.size());
    const bool has_enough = group != 0 && shared_.cursor_.bytes_left() / group > route_.helpers;
    return has_enough ? (bytes + group - 1) / group * group : bytes;
  }

  void run_pieces(Pieces& pieces, size_t bytes) {
    runner_->run(pieces);
    deliver(pieces, bytes, shares_.cpu_bytes);
  }

  void deliver(const Pieces& pieces, size_t bytes, size_t& share) {
    shared_.cursor_.deliver(pieces);
    share += bytes;
  }

  SharedJob& shared_;
  const Job& job_;
  const Route& route_;
  const bool leading_;
  std::optional<CpuRunner>& runner_;
  Shares shares_;
  Pieces cpu_pieces_;
  std::list<Launch> queue_;  // in flight, oldest first
  std::list<Launch> spare_;  // at most one, holding a slot that has nothing in flight
};

SharedJob::SharedJob(const Job& job, const Route& route, Workers& workers, GpuAccess& access)
    : job_(job),
      route_(route),
      workers_(workers),
      access_(access),
      cursor_(job, access.gpus(), route.memory.device),
      leaders_runner_(make_runner(true)) {}

Shares SharedJob::run() {
  const auto start = Clock::now();
  workers_.run(*this, route_.helpers);
  const Shares shares = {cpu_bytes_, gpu_bytes_};
  // A helper that failed before it claimed anything has done no harm.
  const bool complete = shares.cpu_bytes + shares.gpu_bytes == job_.summary.bytes;
  if (failure_ && (!complete || job_.has_tags)) {
    std::rethrow_exception(failure_);
  }
  if (route_.helpers != 0 && shares.gpu_bytes == 0) {
    const auto together = Clock::now() - start;
    // The leader would have been a little faster with the caches to itself.
    const double scale =
        0.9 * double(job_.summary.bytes) / double(std::max<size_t>(leader_bytes_, 1));
    const auto alone = leader_bytes_ != 0 ? leader_time_ * scale : together;
    workers_.note_gain(std::chrono::duration_cast<Clock::duration>(alone - together));
  }
  return shares;
}

void SharedJob::take_part(bool leading) noexcept {
  const auto start = Clock::now();
  try {
    std::optional<CpuRunner> helpers_runner = leading ? std::nullopt : make_runner(false);
    Participant participant(*this, leading, leading ? leaders_runner_ : helpers_runner);
    participant.work();
    if (leading) {
      leader_bytes_ = participant.shares().cpu_bytes;
      leader_time_ = Clock::now() - start;
    }
  } catch (...) {
    if (!has_failed_.exchange(true)) {
      failure_ = std::current_exception();
    }
    if (leading || route_.gpu == GpuUse::required) {
      cursor_.cancel();
    }
  }
}

// Called before a thread claims a chunk, since failing to run one fails the job.
std::optional<CpuRunner> SharedJob::make_runner(bool leading) const {
  if (route_.gpu == GpuUse::required) {
    return std::nullopt;
  }
  return std::make_optional<CpuRunner>(job_, leading);
}

gpu::Room SharedJob::gpu_chunk() const {
  gpu::Room room = access_.gpus().room(route_.memory.work);
  // Chains need company in their launch. With a side on the device, the link works one way at most,
  // so short chunks would take more slots and have nothing to overlap.
  if (job_.operation().is_serial() ||
      (job_.placement.uses_device() && !route_.memory.needs_staging())) {
    return room;
  }
  const size_t queues = route_.helpers + 1;
  // Without staging, other callers' chunks overlap with ours as well as our own would.
  const size_t sharers = route_.memory.needs_staging() ? 1 : route_.busy_threads;
  const size_t even = job_.summary.bytes * sharers / (kChunksPerQueue * queues);
  // Each chunk costs the link some 18 us, which many queues can't hide as one queue can.
  const size_t shortest = std::clamp(route_.busy_threads * kShortestGpuChunk / 4, kShortestGpuChunk,
                                     4 * kShortestGpuChunk);
  room.bytes = std::min(room.bytes, std::max(even, shortest));
  return room;
}

}  // namespace gpucrypt
