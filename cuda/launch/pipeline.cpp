#include "cuda/launch/pipeline.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpucrypt::gpu {
namespace {

constexpr size_t kKeyRoom = size_t{52} << 10;
constexpr size_t kDataAlignment = 4096;

constexpr size_t kTablePerPiece = sizeof(kernels::Piece) + sizeof(Block);
// Data that stays on the device takes no room, but the kernels count bytes in 32 bits. Their table
// goes in parts, so that the host writes one while the GPU runs another.
constexpr Room kInSituRoom = {size_t{1} << 30, 4096};
// Below this, a transfer of its own costs more than a copy through the pinned buffer.
constexpr size_t kShortestTransfer = size_t{16} << 10;

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// The CBC kernel reads its neighbours' input, so it must not write over it.
bool must_copy_input(const Work& work) {
  return work.in_place && work.operation.mode == Mode::cbc && !work.operation.encrypt;
}

bool is_aligned(const void* pointer) { return device_address(pointer) % 8 == 0; }

}  // namespace

size_t Pipeline::buffer_size(size_t chunk_size) { return chunk_size + chunk_size / 16 + kKeyRoom; }

size_t Pipeline::chunk_size_within(size_t buffer_size) {
  return (std::max(buffer_size, 2 * kKeyRoom) - kKeyRoom) / 17 * 16 / 8192 * 8192;
}

Room Pipeline::room(size_t chunk_size, const Work& work) {
  const size_t keys = (kKeyRoom - kDataAlignment) / ExpandedKey::bytes_used(work.operation);
  if (work.input.memory == Memory::device && work.output.memory == Memory::device &&
      !must_copy_input(work)) {
    return {kInSituRoom.bytes, std::min(kInSituRoom.pieces, chunk_size / kTablePerPiece), keys};
  }
  return {chunk_size, chunk_size / 16 / (kTablePerPiece + sizeof(Block)), keys};
}

Pipeline::Pipeline(const Context& context, size_t chunk_size)
    : context_(context),
      stream_(context),
      device_in_(context, Memory::device, buffer_size(chunk_size)),
      device_out_(context, Memory::device, buffer_size(chunk_size)),
      pinned_(context, Memory::pinned, buffer_size(chunk_size)) {}

// Calls visit(caller's address, offset in our buffers, size) for each stretch contiguous in both.
template <class Pointer, class Visit>
void Pipeline::for_each_transfer(bool may_merge, Pointer Piece::*pointer, Visit visit) const {
  Pointer start = pieces_.front().*pointer;
  size_t offset = data_offset_;
  size_t size = 0;
  for (const Piece& piece : pieces_) {
    if (size != 0 && (!may_merge || piece.*pointer != start + size || size % sizeof(Block) != 0)) {
      visit(start, offset, size);
      start = piece.*pointer;
      offset += round_up(size, sizeof(Block));
      size = 0;
    }
    size += piece.size;
  }
  visit(start, offset, size);
}

template <class Pointer>
Pipeline::Path Pipeline::choose_path(const Side& side, Pointer Piece::*pointer) const {
  if (side.memory != Memory::pinned) {
    return side.memory == Memory::device ? Path::in_situ : Path::staged;
  }
  size_t transfers = 0;
  size_t bytes = 0;
  for_each_transfer(side.one_allocation, pointer, [&](Pointer, size_t, size_t size) {
    ++transfers;
    bytes += size;
  });
  return transfers > 8 && bytes < transfers * kShortestTransfer ? Path::staged : Path::copied;
}

void Pipeline::submit(const Work& work, std::span<Piece> pieces) {
  pieces_ = pieces;
  wrote_directly_ = false;
  launch_.operation = work.operation;
  input_path_ = choose_path(work.input, &Piece::in);
  output_path_ = choose_path(work.output, &Piece::out);
  if (input_path_ == Path::in_situ && must_copy_input(work)) {
    input_path_ = Path::copied;
  }
  write_table();

  const bool staged = input_path_ == Path::staged || output_path_ == Path::staged;
  pinned_used_ = std::max(pinned_used_, staged ? data_end_ : data_offset_);
  device_in_used_ =
      std::max(device_in_used_, input_path_ == Path::in_situ ? data_offset_ : data_end_);
  device_out_used_ = std::max(device_out_used_, output_path_ == Path::in_situ ? 0 : data_end_);
  if (input_path_ == Path::staged) {
    for_each_transfer(true, &Piece::in, [&](const uint8_t* in, size_t offset, size_t size) {
      std::memcpy(pinned_.data() + offset, in, size);
    });
  }

  const Context::Scope scope(context_);
  in_flight_ = true;
  send_input(work);
  wrote_directly_ = output_path_ == Path::in_situ;
  context_.kernels().launch(launch_, aligned_, stream_.handle());
  fetch_output(work);
}

void Pipeline::write_table() {
  const Operation operation = launch_.operation;
  const size_t key_size = ExpandedKey::bytes_used(operation);
  results_offset_ = pieces_.size() * sizeof(kernels::Piece);
  const size_t keys_offset =
      results_offset_ + (operation.has_result() ? pieces_.size() * sizeof(Block) : 0);
  std::memset(pinned_.data() + results_offset_, 0, keys_offset - results_offset_);

  size_t keys_end = keys_offset;
  const ExpandedKey* key = nullptr;
  aligned_ = true;
  for (const Piece& piece : pieces_) {
    if (piece.key != key) {
      key = piece.key;
      std::memcpy(pinned_.data() + keys_end, key, key_size);
      keys_end += key_size;
    }
    aligned_ &= (input_path_ != Path::in_situ || is_aligned(piece.in)) &&
                (output_path_ != Path::in_situ || is_aligned(piece.out));
  }
  const kernels::Shape shape = kernels::shape_of(operation);

  data_offset_ = round_up(keys_end, kDataAlignment);
  size_t offset = data_offset_;
  auto* entry = reinterpret_cast<kernels::Piece*>(pinned_.data());
  size_t key_offset = keys_offset;
  uint32_t rows = 0;
  key = pieces_.front().key;
  for (const Piece& piece : pieces_) {
    key_offset += std::exchange(key, piece.key) != piece.key ? key_size : 0;
    *entry++ = {input_path_ == Path::in_situ ? piece.in : device_in_.data() + offset,
                output_path_ == Path::in_situ ? piece.out : device_out_.data() + offset,
                piece.iv,
                piece.size,
                rows,
                uint32_t(key_offset),
                piece.blocks_after};
    offset += round_up(piece.size, sizeof(Block));
    rows += shape.row_bytes != 0 ? (piece.size + shape.row_bytes - 1) / shape.row_bytes : 0;
  }
  data_end_ = offset;

  launch_.pieces = reinterpret_cast<const kernels::Piece*>(device_in_.data());
  launch_.keys = device_in_.data();
  launch_.results = reinterpret_cast<Block*>(device_in_.data() + results_offset_);
  launch_.piece_count = uint32_t(pieces_.size());
  launch_.rows =
      shape.row_bytes != 0 ? rows : (launch_.piece_count + shape.row_pieces - 1) / shape.row_pieces;
}

void Pipeline::send_input(const Work& work) {
  stream_.copy(device_in_.data(), pinned_.data(),
               input_path_ == Path::staged ? data_end_ : data_offset_);
  if (input_path_ == Path::copied) {
    for_each_transfer(work.input.one_allocation, &Piece::in,
                      [&](const uint8_t* in, size_t offset, size_t size) {
                        stream_.copy(device_in_.data() + offset, in, size);
                      });
  }
}

void Pipeline::fetch_output(const Work& work) {
  if (output_path_ == Path::staged) {
    stream_.copy(pinned_.data() + data_offset_, device_out_.data() + data_offset_,
                 data_end_ - data_offset_);
  } else if (output_path_ == Path::copied) {
    for_each_transfer(work.output.one_allocation, &Piece::out,
                      [&](uint8_t* out, size_t offset, size_t size) {
                        wrote_directly_ = true;
                        stream_.copy(out, device_out_.data() + offset, size);
                      });
  }
  if (work.operation.has_result()) {
    stream_.copy(pinned_.data() + results_offset_, launch_.results, pieces_.size() * sizeof(Block));
  }
}

bool Pipeline::is_done() const {
  const Context::Scope scope(context_);
  const CUresult result = driver().cuStreamQuery(stream_.handle());
  if (result == CUDA_ERROR_NOT_READY) {
    return false;
  }
  check(result, "cuStreamQuery");
  return true;
}

size_t Pipeline::finish() {
  {
    const Context::Scope scope(context_);
    GPUCRYPT_CUDA(cuStreamSynchronize, stream_.handle());
  }
  in_flight_ = false;
  if (output_path_ == Path::staged) {
    for_each_transfer(true, &Piece::out, [&](uint8_t* out, size_t offset, size_t size) {
      std::memcpy(out, pinned_.data() + offset, size);
    });
  }
  const auto* result = reinterpret_cast<const Block*>(pinned_.data() + results_offset_);
  size_t bytes = 0;
  for (Piece& piece : pieces_) {
    piece.result = launch_.operation.has_result() ? *result++ : Block{};
    bytes += piece.size;
  }
  return input_path_ == Path::staged || output_path_ == Path::staged ? bytes : 0;
}

void Pipeline::abandon() noexcept {
  if (std::exchange(in_flight_, false)) {
    stream_.drain();
  }
}

void Pipeline::wipe() noexcept {
  pinned_.wipe(std::exchange(pinned_used_, 0));
  device_in_.wipe(std::exchange(device_in_used_, 0));
  device_out_.wipe(std::exchange(device_out_used_, 0));
}

}  // namespace gpucrypt::gpu
