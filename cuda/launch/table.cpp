#include "cuda/launch/table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cuda/kernels/registry.h"

namespace gpucrypt::gpu {
namespace {

// A slot has a sixteenth of its chunk size for the pieces' entries, results and padding, and this
// much more for keys and for aligning the data.
constexpr size_t kKeyRoom = size_t{52} << 10;
constexpr size_t kDataAlignment = 4096;
constexpr size_t kArrayPadding = 10 * sizeof(Block);

// Data that stays on the device takes no room, but the kernels count bytes in 32 bits. Their table
// goes in parts, so that the host writes one while the GPU runs another.
constexpr Room kDirectRoom = {size_t{1} << 30, 4096};
// Below this, a transfer of its own costs more than a copy through the pinned buffer.
constexpr size_t kShortestTransfer = size_t{16} << 10;
constexpr size_t kFewTransfers = 8;

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// A kernel that chains on the input reads its neighbours' blocks, so it must not write over them.
bool must_copy_input(const Work& work) { return work.in_place && work.operation.chains_input(); }

bool is_multiple_of_8(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 8 == 0; }

size_t table_bytes_per_piece(const Work& work) {
  if (work.envelopes == nullptr) {
    return sizeof(kernels::Piece) + sizeof(Block);
  }
  // The workspace has as much room as the table: see device_size().
  return std::max(BatchTable::bytes_per_message(*work.envelopes), kernels::Workspace::size(1));
}

// The bytes that a key takes in the table, and from one expanded key to the next.
size_t key_size(const Work& work) {
  return work.raw_key_size != 0 ? work.raw_key_size : ExpandedKey::bytes_used(work.operation);
}

size_t key_stride(const Work& work) {
  return work.raw_key_size != 0 ? sizeof(ExpandedKey) : key_size(work);
}

const void* key_of(const Work& work, const HostPiece& piece) {
  return work.raw_key_size != 0 ? static_cast<const void*>(piece.raw_key) : piece.key;
}

size_t room_for_expanded_keys(size_t chunk_size) { return chunk_size / 4 + kKeyRoom; }

}  // namespace

size_t LaunchTable::pinned_size(size_t chunk_size) {
  return chunk_size + chunk_size / 16 + kKeyRoom;
}

// The output has no table before it, which leaves that room for a workspace.
size_t LaunchTable::device_size(size_t chunk_size) {
  return 2 * pinned_size(chunk_size) + room_for_expanded_keys(chunk_size);
}

size_t LaunchTable::chunk_size_within(size_t pinned_size) {
  return (std::max(pinned_size, 2 * kKeyRoom) - kKeyRoom) / 17 * 16 / 8192 * 8192;
}

Room LaunchTable::room(size_t chunk_size, const Work& work) {
  const size_t keys = std::min((kKeyRoom - kDataAlignment - kArrayPadding) / key_size(work),
                               room_for_expanded_keys(chunk_size) / key_stride(work));
  const size_t per_piece = table_bytes_per_piece(work);
  if (work.input.memory == Memory::device && work.output.memory == Memory::device &&
      !must_copy_input(work)) {
    return {kDirectRoom.bytes, std::min(kDirectRoom.pieces, chunk_size / per_piece), keys};
  }
  return {chunk_size, chunk_size / 16 / (per_piece + sizeof(Block)), keys};
}

template <class Pointer>
Path LaunchTable::choose_path(const Side& side, Pointer HostPiece::*pointer) const {
  if (side.memory != Memory::pinned) {
    return side.memory == Memory::device ? Path::direct : Path::staged;
  }
  size_t transfers = 0;
  size_t bytes = 0;
  for_each_stretch(side.one_allocation, pointer, [&](Pointer, size_t, size_t size) {
    ++transfers;
    bytes += size;
  });
  const bool is_scattered = transfers > kFewTransfers && bytes < transfers * kShortestTransfer;
  return is_scattered ? Path::staged : Path::copied;
}

LaunchTable::LaunchTable(const Work& work, std::span<HostPiece> pieces)
    : work_(work),
      pieces_(pieces),
      may_bridge_(work.input.memory == Memory::pinned && work.input.one_allocation &&
                  work.output.memory == Memory::device) {
  input_path_ = choose_path(work.input, &HostPiece::in);
  output_path_ = choose_path(work.output, &HostPiece::out);
  if (input_path_ == Path::direct && must_copy_input(work)) {
    input_path_ = Path::copied;
  }

  size_t padded_bytes = 0;
  const void* key = nullptr;
  for (const HostPiece& piece : pieces) {
    key_count_ += std::exchange(key, key_of(work, piece)) != key_of(work, piece) ? 1 : 0;
    data_bytes_ += piece.size;
    padded_bytes += padded(extent_of(piece));
    aligned_ &= (input_path_ != Path::direct || is_multiple_of_8(piece.in)) &&
                (output_path_ != Path::direct || is_multiple_of_8(piece.out));
  }

  if (work.envelopes != nullptr) {
    batch_ = BatchTable(work, pieces);
    results_ = {batch_.entries_size(), batch_.results_size()};
  } else {
    results_ = {pieces.size() * sizeof(kernels::Piece),
                work.operation.has_result() ? pieces.size() * sizeof(Block) : 0};
  }
  keys_ = {results_.end(), key_count_ * key_size(work)};

  const bool takes_room = input_path_ != Path::direct || output_path_ != Path::direct;
  const size_t alignment = takes_room ? kDataAlignment : sizeof(Block);
  staging_ = {round_up(keys_.end(), alignment), takes_room ? padded_bytes : 0};
  output_ = {round_up(staging_.end(), alignment), output_path_ != Path::direct ? padded_bytes : 0};
  expanded_keys_ =
      work.raw_key_size != 0 ? Extent{output_.end(), key_count_ * key_stride(work)} : keys_;
  workspace_ = {std::max(output_.end(), expanded_keys_.end()),
                work.envelopes != nullptr ? kernels::Workspace::size(pieces.size()) : 0};
}

// Writes the keys, and calls write_entry(piece's index, input, output, key's index) for each piece.
template <class Write>
void LaunchTable::write_entries(uint8_t* pinned, uint8_t* device, Write write_entry) const {
  const size_t size = key_size(work_);
  const void* key = nullptr;
  uint32_t keys = 0;
  size_t offset = 0;
  for (size_t index = 0; index < pieces_.size(); ++index) {
    const HostPiece& piece = pieces_[index];
    if (key_of(work_, piece) != key) {
      key = key_of(work_, piece);
      std::memcpy(pinned + keys_.offset + size * keys++, key, size);
    }
    write_entry(index, input_path_ == Path::direct ? piece.in : device + staging_.offset + offset,
                output_path_ == Path::direct ? piece.out : device + output_.offset + offset,
                keys - 1);
    offset += padded(extent_of(piece));
  }
}

kernels::Launch LaunchTable::write_pieces(uint8_t* pinned, uint8_t* device) const {
  const kernels::Shape shape = kernels::shape_of(work_.operation);
  const auto stride = uint32_t(key_stride(work_));
  auto* entries = reinterpret_cast<kernels::Piece*>(pinned);
  uint32_t rows = 0;
  write_entries(pinned, device, [&](size_t index, const uint8_t* in, uint8_t* out, uint32_t key) {
    const HostPiece& piece = pieces_[index];
    entries[index] = {in, out, piece.iv, piece.size, rows, key * stride, piece.blocks_after};
    rows += shape.row_bytes != 0 ? (piece.size + shape.row_bytes - 1) / shape.row_bytes : 0;
  });
  std::memset(pinned + results_.offset, 0, results_.size);

  kernels::Launch launch{};
  launch.pieces = reinterpret_cast<const kernels::Piece*>(device);
  launch.keys = device + expanded_keys_.offset;
  launch.results = reinterpret_cast<Block*>(device + results_.offset);
  launch.piece_count = uint32_t(pieces_.size());
  launch.rows =
      shape.row_bytes != 0 ? rows : (launch.piece_count + shape.row_pieces - 1) / shape.row_pieces;
  launch.operation = work_.operation;
  return launch;
}

kernels::Batch LaunchTable::write_batch(uint8_t* pinned, uint8_t* device) {
  write_entries(pinned, device, [&](size_t index, const uint8_t* in, uint8_t* out, uint32_t key) {
    batch_.write(pinned, index, in, out, key);
  });
  kernels::Batch batch = batch_.describe(device);
  batch.keys = reinterpret_cast<const ExpandedKey*>(device + expanded_keys_.offset);
  batch.key_count = uint32_t(key_count_);
  batch.workspace = device + workspace_.offset;
  return batch;
}

KernelCalls LaunchTable::write(uint8_t* pinned, uint8_t* device) {
  KernelCalls calls;
  if (work_.raw_key_size != 0) {
    calls.keys = {device + keys_.offset,
                  reinterpret_cast<ExpandedKey*>(device + expanded_keys_.offset),
                  uint32_t(key_count_), uint32_t(work_.raw_key_size), work_.operation};
  }
  if (work_.envelopes != nullptr) {
    calls.cipher = write_batch(pinned, device);
  } else {
    calls.cipher = write_pieces(pinned, device);
  }
  return calls;
}

void LaunchTable::read_results(const uint8_t* pinned) const {
  if (work_.envelopes != nullptr) {
    batch_.read_results(pinned);
  } else if (wanted_results().size != 0) {
    const auto* result = reinterpret_cast<const Block*>(pinned + results_.offset);
    for (HostPiece& piece : pieces_) {
      piece.result = *result++;
    }
  }
}

}  // namespace gpucrypt::gpu
