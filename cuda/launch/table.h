// The layout of one launch in a slot's buffers, and the table that tells the kernels about it. This
// is arithmetic on addresses: it calls no driver function, and reads none of the caller's data.
//
// The slot's pinned buffer is an image of the start of its device buffer, so the table and any
// staged input travel in a single copy. Staged output comes back to where the input was.
//
//   pinned   | entries | results | keys | staged input, then output |
//   device   | entries | results | keys |           input           | output | scratch |
//            '--------- table ----------'
//
// An entry is a kernels::Piece, unless the pieces are whole messages: see batch_table.h. Scratch is
// for keys that the GPU expands, and for a batch's workspace. If both sides' paths are `direct`,
// the data takes no room.
//
// Each transfer costs the link a few microseconds. So where pinned messages on their way to the
// device have one block between them, as a file's segments have their tags, that travels along.
#pragma once

#include <optional>
#include <variant>

#include "cuda/launch/batch_table.h"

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

// The kernels' parameters, in the order in which they run.
struct KernelCalls {
  std::optional<kernels::KeyExpansion> keys;
  std::variant<kernels::Launch, kernels::Batch> cipher;
};

class LaunchTable {
 public:
  // The sizes of a slot that takes `chunk_size` bytes of data, and the inverse of the first.
  static size_t pinned_size(size_t chunk_size);
  static size_t device_size(size_t chunk_size);
  static size_t chunk_size_within(size_t pinned_size);
  // It has no pieces if an envelope is too large for a slot.
  static Room room(size_t chunk_size, const Work& work);

  LaunchTable() = default;
  // The pieces must fit the room, and outlast the table.
  LaunchTable(const Work& work, std::span<HostPiece> pieces);

  // Writes the table at `pinned`, for a device buffer at `device`.
  KernelCalls write(uint8_t* pinned, uint8_t* device);
  // Gives the pieces their results, once those are back in the pinned buffer.
  void read_results(const uint8_t* pinned) const;

  Path input_path() const { return input_path_; }
  Path output_path() const { return output_path_; }
  // Whether every address that the kernels get is a multiple of 8.
  bool is_aligned() const { return aligned_; }
  bool has_one_key() const { return key_count_ == 1; }
  size_t data_bytes() const { return data_bytes_; }

  Extent wanted_results() const { return work_.wants_results ? results_ : Extent{}; }
  Extent staging() const { return staging_; }  // also where the input lies on the device
  Extent output() const { return output_; }
  size_t device_end() const { return workspace_.end(); }

  // These call visit(caller's address, offset in the side's data, size) for each stretch that is
  // contiguous both in the caller's memory and in ours.
  template <class Visit>
  void for_each_input(Visit visit) const {
    for_each_stretch(input_path_ == Path::staged || work_.input.one_allocation, &HostPiece::in,
                     visit);
  }
  template <class Visit>
  void for_each_output(Visit visit) const {
    for_each_stretch(output_path_ == Path::staged || work_.output.one_allocation, &HostPiece::out,
                     visit);
  }

 private:
  template <class Write>
  void write_entries(uint8_t* pinned, uint8_t* device, Write write_entry) const;
  kernels::Launch write_pieces(uint8_t* pinned, uint8_t* device) const;
  kernels::Batch write_batch(uint8_t* pinned, uint8_t* device);

  template <class Pointer>
  Path choose_path(const Side& side, Pointer HostPiece::*pointer) const;

  // Its size, with the block after it if that travels along.
  size_t extent_of(const HostPiece& piece) const {
    const bool bridges = may_bridge_ && &piece != &pieces_.back() && piece.size != 0 &&
                         piece.size % sizeof(Block) == 0 && (&piece)[1].size != 0 &&
                         (&piece)[1].in == piece.in + piece.size + sizeof(Block);
    return piece.size + (bridges ? sizeof(Block) : 0);
  }

  template <class Pointer, class Visit>
  void for_each_stretch(bool may_merge, Pointer HostPiece::*pointer, Visit visit) const {
    Pointer start = nullptr;
    size_t offset = 0;
    size_t size = 0;
    for (const HostPiece& piece : pieces_) {
      if (size != 0 && piece.size != 0 &&
          (!may_merge || piece.*pointer != start + size || size != padded(size))) {
        visit(start, offset, size);
        offset += padded(size);
        size = 0;
      }
      start = size == 0 ? piece.*pointer : start;
      size += extent_of(piece);
    }
    if (size != 0) {
      visit(start, offset, size);
    }
  }

  Work work_{};
  std::span<HostPiece> pieces_;
  bool may_bridge_ = false;
  Path input_path_{};
  Path output_path_{};
  bool aligned_ = true;
  size_t data_bytes_ = 0;
  size_t key_count_ = 0;
  BatchTable batch_;
  Extent results_;
  Extent keys_;
  Extent staging_;
  Extent output_;
  Extent expanded_keys_;  // the same as keys_, unless those are raw
  Extent workspace_;
};

}  // namespace gpucrypt::gpu
