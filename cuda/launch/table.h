// The layout of one launch in a slot's buffers, and the table that tells the kernels about it. This
// is arithmetic on addresses: it calls no driver function, and reads none of the caller's data.
//
// The slot's pinned buffer is an image of the start of its device buffer, so the table and any
// staged input travel in a single copy. Staged output comes back to where the input was.
//
//   pinned   | pieces | results | keys |  staged input, then output  |
//   device   | pieces | results | keys |            input            |     output     |
//            '--------- table ---------'
//
// Each piece's data starts at a multiple of 16. A side whose path is `direct` takes no room.
#pragma once

#include "cuda/gpu.h"
#include "cuda/kernels/launch.h"

namespace gpucrypt::gpu {

// How one side's data gets to the kernel, or from it.
enum class Path : uint8_t {
  staged,  // through the pinned buffer, and then the device buffer
  copied,  // between the caller's memory and the device buffer
  direct,  // the kernel reads or writes the caller's device memory
};

// A range of bytes in a slot's buffers.
struct Extent {
  size_t offset = 0;
  size_t size = 0;

  size_t end() const { return offset + size; }
};

class LaunchTable {
 public:
  // The sizes of a slot that takes `chunk_size` bytes of data, and the inverse of the first.
  static size_t pinned_size(size_t chunk_size);
  static size_t device_size(size_t chunk_size) { return 2 * pinned_size(chunk_size); }
  static size_t chunk_size_within(size_t pinned_size);
  static Room room(size_t chunk_size, const Work& work);

  LaunchTable() = default;
  // The pieces must fit the room, and outlast the table.
  LaunchTable(const Work& work, std::span<Piece> pieces);

  // Writes the table at `pinned`, for a device buffer at `device`.
  kernels::Launch write(uint8_t* pinned, uint8_t* device) const;
  // Gives the pieces their results, once those are back in the pinned buffer.
  void read_results(const uint8_t* pinned) const;

  Path input_path() const { return input_path_; }
  Path output_path() const { return output_path_; }
  // Whether every address that the kernels get is a multiple of 8.
  bool is_aligned() const { return aligned_; }
  size_t data_bytes() const { return data_bytes_; }

  Extent results() const { return results_; }
  Extent staging() const { return staging_; }  // also where the input lies on the device
  Extent output() const { return output_; }

  // These call visit(caller's address, offset in the side's data, size) for each stretch that is
  // contiguous both in the caller's memory and in ours.
  template <class Visit>
  void for_each_input(Visit visit) const {
    for_each_stretch(input_path_ == Path::staged || work_.input.one_allocation, &Piece::in, visit);
  }
  template <class Visit>
  void for_each_output(Visit visit) const {
    for_each_stretch(output_path_ == Path::staged || work_.output.one_allocation, &Piece::out,
                     visit);
  }

 private:
  static constexpr size_t padded(size_t size) {
    return (size + sizeof(Block) - 1) / sizeof(Block) * sizeof(Block);
  }

  template <class Pointer>
  Path choose_path(const Side& side, Pointer Piece::*pointer) const;

  template <class Pointer, class Visit>
  void for_each_stretch(bool may_merge, Pointer Piece::*pointer, Visit visit) const {
    Pointer start = pieces_.front().*pointer;
    size_t offset = 0;
    size_t size = 0;
    for (const Piece& piece : pieces_) {
      if (size != 0 && (!may_merge || piece.*pointer != start + size || size != padded(size))) {
        visit(start, offset, size);
        start = piece.*pointer;
        offset += padded(size);
        size = 0;
      }
      size += piece.size;
    }
    visit(start, offset, size);
  }

  Work work_{};
  std::span<Piece> pieces_;
  Path input_path_{};
  Path output_path_{};
  bool aligned_ = true;
  size_t data_bytes_ = 0;
  Extent results_;
  Extent staging_;
  Extent output_;
};

}  // namespace gpucrypt::gpu
