// One launch, from the caller's memory and back: copy in, kernels, copy out, all on one stream.
#pragma once

#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {

// The pinned buffer and both device buffers have the same layout, so the table and staged data
// travel in a single copy:
//
//   |  pieces  | results | keys | data  | data  | ... |      each piece's data at a multiple of 16
//   '----------- table ---------'
class Pipeline {
 public:
  static size_t buffer_size(size_t chunk_size);
  static size_t chunk_size_within(size_t buffer_size);
  static Room room(size_t chunk_size, const Work& work);

  Pipeline(const Context& context, size_t chunk_size);

  // As in Slot.
  void submit(const Work& work, std::span<Piece> pieces);
  bool is_done() const;
  size_t finish();
  bool wrote_directly() const { return wrote_directly_; }

  // Waits for a launch that finish() won't be called for.
  void abandon() noexcept;
  bool holds_secrets() const { return pinned_used_ != 0; }
  void wipe() noexcept;

 private:
  // How one side's data gets to the kernel, or from it.
  enum class Path : uint8_t { staged, copied, in_situ };

  template <class Pointer>
  Path choose_path(const Side& side, Pointer Piece::*pointer) const;
  template <class Pointer, class Visit>
  void for_each_transfer(bool may_merge, Pointer Piece::*pointer, Visit visit) const;
  void write_table();
  void send_input(const Work& work);
  void fetch_output(const Work& work);

  const Context& context_;
  Stream stream_;
  Buffer device_in_;
  Buffer device_out_;
  Buffer pinned_;
  size_t pinned_used_ = 0;
  size_t device_in_used_ = 0;
  size_t device_out_used_ = 0;

  // The launch in flight.
  std::span<Piece> pieces_;
  bool aligned_ = true;
  kernels::Launch launch_{};
  Path input_path_{};
  Path output_path_{};
  size_t results_offset_ = 0;
  size_t data_offset_ = 0;
  size_t data_end_ = 0;
  bool in_flight_ = false;
  bool wrote_directly_ = false;
};

}  // namespace gpucrypt::gpu
