// The one engine of the process, shared by every load of the provider. It is never destroyed, and
// the child of a fork abandons its parent's, with the threads, slots and locks in it.
#pragma once

#include "provider/engine/batcher.h"
#include "provider/engine/route.h"

namespace gpucrypt {

class Engine {
 public:
  // Only the first call counts. It starts nothing.
  static void configure(const ProcessOptions& options);
  static const ProcessOptions& options();
  // Makes no system call.
  static Engine& instance();

  // Chooses the processors, runs the job and waits. A job that throws has not moved its state, and
  // no thread or GPU is still at work on it.
  void run(const Job& job);

  // Throws std::invalid_argument if a job of host memory really points to a GPU's.
  void check_memory(const Job& job);
  // Waits for the stream, and copies. Throws std::invalid_argument unless it is device memory.
  WipedVector<uint8_t> read_device_memory(const Options& options, Bytes bytes, uint64_t stream);
  // For a context that is being freed.
  void wipe_slots_of(const SlotOwner& owner) noexcept;
  // As Workers::share_out(), but alone while the process must see no system call from us.
  void share_out(const Options& options, size_t count, size_t step, const Workers::Steps& steps);

  GpuAccess& access() { return access_; }

 private:
  Engine();
  static void start_afresh_in_child() noexcept;

  Workers workers_;
  GpuAccess access_;
  Batcher batcher_;
  Router router_;
  std::atomic<uint64_t> last_owner_{0};
  [[maybe_unused]] Engine* abandoned_;  // by our ancestors; kept reachable for leak checkers
};

}  // namespace gpucrypt
