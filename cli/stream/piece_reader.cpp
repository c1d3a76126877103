#include "cli/stream/piece_reader.h"

#include <algorithm>

namespace gpucrypt::cli {
namespace {

// How long a slow pipe's bytes wait for the rest of their piece.
constexpr std::chrono::milliseconds kPatience{50};

}  // namespace

PieceReader::PieceReader(Input& input) : input_(input), extent_(input.extent()) {
  if (extent_ && extent_->size <= kPieceSize) {
    extent_.reset();  // Nothing to share out, and the sizes in /sys are guesses.
  }
}

bool PieceReader::next(Piece& piece) {
  return extent_ ? next_in_extent(piece, *extent_) : next_in_stream(piece);
}

std::optional<std::uint64_t> PieceReader::piece_count() const {
  return extent_ ? std::optional((extent_->size + kPieceSize - 1) / kPieceSize) : std::nullopt;
}

void PieceReader::finish() const {
  if (extent_) {
    input_.finish(*extent_);
  }
}

bool PieceReader::next_in_extent(Piece& piece, const Input::Extent& extent) {
  piece.index = next_index_++;
  piece.offset = piece.index * kPieceSize;
  if (done_ || piece.offset >= extent.size) {
    return false;
  }
  piece.size = std::min<std::uint64_t>(kPieceSize, extent.size - piece.offset);
  piece.last = piece.offset + piece.size == extent.size;
  if (piece.index != 0) {
    input_.read_at(piece.preceding, extent.start + piece.offset - kLargestBlock);
  }
  input_.read_at(piece.bytes(), extent.start + piece.offset);
  return true;
}

bool PieceReader::next_in_stream(Piece& piece) {
  const std::lock_guard lock(stream_mutex_);
  try {
    fill(piece);
  } catch (...) {
    cancel();  // Before the next thread reads on from a broken place.
    throw;
  }
  if (done_) {
    return false;
  }
  piece.index = next_index_++;
  piece.offset = stream_offset_;
  piece.preceding = preceding_;
  if (piece.last) {
    done_ = true;
    return true;
  }
  const std::size_t whole = (piece.size - 1) / kLargestBlock * kLargestBlock;
  held_back_.assign(piece.data + whole, piece.data + piece.size);
  piece.size = whole;
  std::ranges::copy(piece.bytes().last(kLargestBlock), preceding_.begin());
  stream_offset_ += whole;
  return true;
}

// Reads to the end of the input, or a piece and a byte, or what a slow pipe gives in good time.
void PieceReader::fill(Piece& piece) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  const Bytes room(piece.data, kPieceSize + 1);
  std::ranges::copy(held_back_, room.begin());
  piece.size = held_back_.size();
  piece.last = false;
  while (!done_ && !piece.last && piece.size < room.size()) {
    if (input_.wait(kPatience)) {
      const std::size_t count = input_.read_some(room.subspan(piece.size));
      piece.size += count;
      piece.last = count == 0;
    }
    if (piece.size > kLargestBlock && std::chrono::steady_clock::now() >= deadline) {
      return;
    }
  }
}

}  // namespace gpucrypt::cli
