// A file goes through the command in pieces. One thread carries a piece from reading, through every
// stage, to writing, so the bytes stay in that core's cache.
#pragma once

#include <array>
#include <cstdint>

#include "cli/common/file.h"
#include "cli/common/units.h"

namespace gpucrypt::cli {

inline constexpr std::size_t kLargestBlock = 16;
inline constexpr std::size_t kPieceSize = kMiB;
// Room for a block of padding, and for the block more that EVP asks of an output buffer.
inline constexpr std::size_t kPieceCapacity = kPieceSize + 2 * kLargestBlock;
inline constexpr std::size_t kMostWorkers = 32;

using Block = std::array<unsigned char, kLargestBlock>;

struct Piece {
  std::uint64_t index = 0;
  std::uint64_t offset = 0;  // In the stream, not counting its header.
  unsigned char* data = nullptr;
  std::size_t size = 0;     // Whole units of the pipeline's Cut, unless `last`.
  bool last = false;        // As it is read, the last piece is empty only if the whole input is.
  bool ends_input = false;  // As `last`, unless the Cut stopped the reading before the input's end.
  Block preceding{};        // The input just before this piece, from which CBC decryption chains.

  [[nodiscard]] Bytes bytes() const { return {data, size}; }
};

class Stage {
 public:
  virtual ~Stage() = default;

  // Whether the stage must get the pieces one at a time and in order.
  [[nodiscard]] virtual bool is_ordered() const = 0;

  // Works in place. A stage that changes the size of any piece but the last also sets its offset.
  // `worker`, below kMostWorkers, tells the calling threads apart.
  virtual void process(Piece& piece, std::size_t worker) = 0;
};

}  // namespace gpucrypt::cli
