// What the host tells a kernel.
#pragma once

#include <cstdint>

#include "ciphers/expanded_key.h"
#include "ciphers/operation.h"

namespace gpucrypt::kernels {

constexpr uint32_t kWarpBits = 5;
constexpr uint32_t kWarpSize = 1 << kWarpBits;
constexpr uint32_t kMaxThreadsPerBlock = 512;
// Kernels count a piece's bytes in 31 bits, and step a little past its end.
constexpr uint32_t kLongestPiece = uint32_t{1} << 30;

// A message, or a part of one. Every pointer is a device pointer.
struct Piece {
  const uint8_t* in;
  uint8_t* out;  // may equal `in`, unless the mode chains its input
  Block iv;      // the chaining block or the counter at the piece's start
  uint32_t size;
  uint32_t first_row;     // the rows of all earlier pieces; a row gives each lane one step's work
  uint32_t key_offset;    // from Launch::keys to an ExpandedKey
  uint32_t blocks_after;  // GCM: from the piece's end to the message's
};

// The extent of a launch's table.
struct alignas(8) Totals {
  uint32_t pieces;
  uint32_t rows;
};

// A cipher kernel's parameter. Parameters pass through the driver's memory, so they hold no secret.
struct Launch {
  const Piece* pieces;
  const uint8_t* keys;
  Block* results;  // one for each piece, zeroed beforehand: see Operation::has_result()
  uint32_t piece_count;
  uint32_t rows;
  Operation operation;
  const Totals* totals = nullptr;  // replaces both counts, where a kernel has made the table
};

// Keys that lie one after another, to be expanded for an operation.
struct KeyExpansion {
  const uint8_t* raw;
  ExpandedKey* expanded;
  uint32_t count;
  uint32_t key_size;
  Operation operation;
};

// Copies within the device's memory, of which none writes what another reads or writes.
struct CopyList {
  static constexpr uint32_t kMostItems = 64;
  static constexpr uint32_t kLongest = 4 << 20;

  struct Item {
    const uint8_t* from;
    uint8_t* to;
    uint32_t size;
  };

  uint32_t count;
  uint32_t rows;  // of all the items
  Item items[kMostItems];
};

// How a kernel divides its work, and what it needs of a multiprocessor.
struct Shape {
  uint32_t row_bytes = 0;   // for kernels that spread a piece over threads
  uint32_t row_pieces = 0;  // for kernels that give a piece to one thread
  uint32_t rows_at_once = 1;
  uint32_t block_shared_bytes = 0;
  uint32_t warp_shared_bytes = 0;
  uint32_t fewest_warps = 4;  // in a block, when the launch is too small to fill the GPU
  // The compiler leaves each thread so few registers that this many blocks of this size fit.
  uint32_t most_threads = kMaxThreadsPerBlock;
  uint32_t fewest_blocks = 1;

  constexpr uint32_t shared_bytes(uint32_t warps) const {
    return block_shared_bytes + warps * warp_shared_bytes;
  }
};

// Warps share a launch's rows in multiples of this. Short pieces take a turn each in any case.
constexpr uint32_t rows_in_a_share(Totals totals, uint32_t rows_at_once) {
  return totals.rows / rows_at_once >= totals.pieces ? rows_at_once : 1;
}

// What the registry knows of a cipher kernel. It serves each operation whose cipher is of the same
// family and whose mode has the same rules.
struct Traits {
  Operation example;
  bool constant_time = false;
  bool needs_alignment = false;  // every input and output at a multiple of 8
  bool is_mixed = false;         // has two kinds of warp, which pays only on long pieces
};

}  // namespace gpucrypt::kernels
