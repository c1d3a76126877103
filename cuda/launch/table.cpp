#include "cuda/launch/table.h"

#include <algorithm>
#include <cstring>

#include "cuda/kernels/registry.h"

namespace gpucrypt::gpu {
namespace {

// A slot has a sixteenth of its chunk size for the pieces' entries, results and padding, and this
// much more for keys and for aligning the data.
constexpr size_t kKeyRoom = size_t{52} << 10;
constexpr size_t kDataAlignment = 4096;

constexpr size_t kTablePerPiece = sizeof(kernels::Piece) + sizeof(Block);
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

}  // namespace

size_t LaunchTable::pinned_size(size_t chunk_size) {
  return chunk_size + chunk_size / 16 + kKeyRoom;
}

size_t LaunchTable::chunk_size_within(size_t pinned_size) {
  return (std::max(pinned_size, 2 * kKeyRoom) - kKeyRoom) / 17 * 16 / 8192 * 8192;
}

Room LaunchTable::room(size_t chunk_size, const Work& work) {
  // Serial DES slices many messages' bits together, so its launch has one key.
  const size_t keys = work.operation.is_des() && work.operation.is_serial()
                          ? 1
                          : (kKeyRoom - kDataAlignment) / ExpandedKey::bytes_used(work.operation);
  if (work.input.memory == Memory::device && work.output.memory == Memory::device &&
      !must_copy_input(work)) {
    return {kDirectRoom.bytes, std::min(kDirectRoom.pieces, chunk_size / kTablePerPiece), keys};
  }
  return {chunk_size, chunk_size / 16 / (kTablePerPiece + sizeof(Block)), keys};
}

template <class Pointer>
Path LaunchTable::choose_path(const Side& side, Pointer Piece::*pointer) const {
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

LaunchTable::LaunchTable(const Work& work, std::span<Piece> pieces) : work_(work), pieces_(pieces) {
  input_path_ = choose_path(work.input, &Piece::in);
  output_path_ = choose_path(work.output, &Piece::out);
  if (input_path_ == Path::direct && must_copy_input(work)) {
    input_path_ = Path::copied;
  }

  size_t keys = 0;
  size_t padded_bytes = 0;
  const ExpandedKey* key = nullptr;
  for (const Piece& piece : pieces) {
    keys += piece.key != key ? 1 : 0;
    key = piece.key;
    data_bytes_ += piece.size;
    padded_bytes += padded(piece.size);
    aligned_ &= (input_path_ != Path::direct || is_multiple_of_8(piece.in)) &&
                (output_path_ != Path::direct || is_multiple_of_8(piece.out));
  }

  results_ = {pieces.size() * sizeof(kernels::Piece),
              work.operation.has_result() ? pieces.size() * sizeof(Block) : 0};
  const size_t table_size = results_.end() + keys * ExpandedKey::bytes_used(work.operation);
  const bool takes_room = input_path_ != Path::direct || output_path_ != Path::direct;
  staging_ = {takes_room ? round_up(table_size, kDataAlignment) : table_size,
              takes_room ? padded_bytes : 0};
  output_ = {takes_room ? round_up(staging_.end(), kDataAlignment) : table_size,
             output_path_ != Path::direct ? padded_bytes : 0};
}

kernels::Launch LaunchTable::write(uint8_t* pinned, uint8_t* device) const {
  const kernels::Shape shape = kernels::shape_of(work_.operation);
  const size_t key_size = ExpandedKey::bytes_used(work_.operation);
  std::memset(pinned + results_.offset, 0, results_.size);

  auto* entry = reinterpret_cast<kernels::Piece*>(pinned);
  const ExpandedKey* key = nullptr;
  size_t keys_end = results_.end();
  size_t offset = 0;
  uint32_t rows = 0;
  for (const Piece& piece : pieces_) {
    if (piece.key != key) {
      key = piece.key;
      std::memcpy(pinned + keys_end, key, key_size);
      keys_end += key_size;
    }
    *entry++ = {input_path_ == Path::direct ? piece.in : device + staging_.offset + offset,
                output_path_ == Path::direct ? piece.out : device + output_.offset + offset,
                piece.iv,
                piece.size,
                rows,
                uint32_t(keys_end - key_size),
                piece.blocks_after};
    offset += padded(piece.size);
    rows += shape.row_bytes != 0 ? (piece.size + shape.row_bytes - 1) / shape.row_bytes : 0;
  }

  kernels::Launch launch{};
  launch.pieces = reinterpret_cast<const kernels::Piece*>(device);
  launch.keys = device;
  launch.results = reinterpret_cast<Block*>(device + results_.offset);
  launch.piece_count = uint32_t(pieces_.size());
  launch.rows =
      shape.row_bytes != 0 ? rows : (launch.piece_count + shape.row_pieces - 1) / shape.row_pieces;
  launch.operation = work_.operation;
  return launch;
}

void LaunchTable::read_results(const uint8_t* pinned) const {
  const auto* result = reinterpret_cast<const Block*>(pinned + results_.offset);
  for (Piece& piece : pieces_) {
    piece.result = results_.size != 0 ? *result++ : Block{};
  }
}

}  // namespace gpucrypt::gpu
