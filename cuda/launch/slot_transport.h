// Carries one launch at a time from the caller's memory and back, on a stream and in buffers of our
// own: copy in, kernels, copy out. table.h draws the buffers.
//
// Pinning is most of a slot's cost, and a launch between pinned and device memory needs only a
// short table. So a slot that is made for one starts with a page or two, and pins the rest if it
// must.
#pragma once

#include <atomic>

#include "cuda/launch/table.h"
#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {

class SlotTransport {
 public:
  static constexpr size_t kShortTable = size_t{8} << 10;

  // It adds what it pins to `pinned_bytes`: at most kShortTable and LaunchTable::pinned_size().
  SlotTransport(const Context& context, size_t chunk_size, bool will_stage,
                std::atomic<size_t>& pinned_bytes);

  // As in Slot.
  void submit(const Work& work, std::span<HostPiece> pieces);
  bool is_done() const;
  size_t finish();
  bool wrote_directly() const { return wrote_directly_; }

  bool holds_secrets() const { return pinned_used_ != 0; }
  // Zeroes what has been used of the buffers. The device's part is done after settle().
  void start_wipe() noexcept;
  // Waits for a wipe, or for a launch that finish() won't be called for.
  void settle() noexcept;

 private:
  uint8_t* whole_buffer();
  void send_input();
  void run_kernels(const KernelCalls& calls, bool constant_time);
  void fetch_output();
  void note_use(size_t pinned_end, size_t device_end);

  const Context& context_;
  const size_t chunk_size_;
  std::atomic<size_t>& pinned_bytes_;
  Stream stream_;
  Buffer device_;
  std::optional<Buffer> short_;
  std::optional<Buffer> whole_;
  size_t pinned_used_ = 0;
  size_t device_used_ = 0;

  // The launch in flight.
  LaunchTable table_;
  uint8_t* pinned_ = nullptr;  // the buffer that holds its table
  bool in_flight_ = false;
  bool output_is_staged_ = false;
  bool wrote_directly_ = false;
};

}  // namespace gpucrypt::gpu
