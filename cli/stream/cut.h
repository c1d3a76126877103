#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cli/stream/piece.h"

namespace gpucrypt::cli {

// Where a stream may be cut into pieces: between units, such as a cipher's blocks or Tink's
// segments. The first unit is shorter by `lead`, and the last has any length.
//
//   |<- lead ->|<-- first -->|<--------- unit --------->|<--------- unit --------->|<- last ->|
//              0             start_of(1)                start_of(2)
struct Cut {
  std::size_t unit = kLargestBlock;
  std::size_t lead = 0;
  std::size_t growth = 0;  // What a stage adds to each unit. A piece leaves room for it.
  std::optional<std::uint64_t> most_units = std::nullopt;  // Reading stops after so many.

  [[nodiscard]] std::uint64_t start_of(std::uint64_t index) const {
    return index == 0 ? 0 : index * unit - lead;
  }
  [[nodiscard]] std::uint64_t index_at(std::uint64_t position) const {
    return (position + lead) / unit;
  }
  // An empty stream has one unit, which is empty.
  [[nodiscard]] std::uint64_t count_in(std::uint64_t size) const {
    return size == 0 ? 1 : index_at(size - 1) + 1;
  }
  // The last cut that leaves at least a byte of a stream of `size` bytes after it.
  [[nodiscard]] std::uint64_t last_start_in(std::uint64_t size) const {
    return start_of(count_in(size) - 1);
  }
  // Where reading stops at the latest.
  [[nodiscard]] std::uint64_t stop() const {
    return most_units ? start_of(*most_units) : UINT64_MAX;
  }
  [[nodiscard]] std::size_t units_per_piece() const { return kPieceSize / (unit + growth); }
  // The end of a full piece that starts at `position`.
  [[nodiscard]] std::uint64_t end_of_piece_at(std::uint64_t position) const {
    return std::min(start_of(index_at(position) + units_per_piece()), stop());
  }
};

}  // namespace gpucrypt::cli
