// What the host tells a kernel.
#pragma once

#include <cstdint>

#include "ciphers/expanded_key.h"
#include "ciphers/operation.h"

namespace gpucrypt::kernels {

constexpr uint32_t kWarpSize = 32;
constexpr uint32_t kMaxThreadsPerBlock = 512;

// A message, or a part of one. Every pointer is a device pointer.
struct Piece {
  const uint8_t* in;
  uint8_t* out;  // may equal `in`, except in CBC decryption
  Block iv;      // the chaining block or the counter at the piece's start
  uint32_t size;
  uint32_t first_row;     // the rows of all earlier pieces; a row is what a warp does in one step
  uint32_t key_offset;    // from Launch::keys to an ExpandedKey
  uint32_t blocks_after;  // GCM: from the piece's end to the message's
};

// The only kernel parameter. It passes through the driver's memory, so it holds no secret.
struct Launch {
  const Piece* pieces;
  const uint8_t* keys;
  Block* results;  // one for each piece, zeroed beforehand: see Operation::has_result()
  uint32_t piece_count;
  uint32_t rows;
  Operation operation;
};

// How a kernel divides its work, and what it needs of a multiprocessor.
struct Shape {
  uint32_t row_bytes;   // for kernels that spread a piece over threads, else 0
  uint32_t row_pieces;  // for kernels that give a piece to one thread, else 0
  uint32_t block_shared_bytes;
  uint32_t warp_shared_bytes;
  uint32_t fewest_warps;  // in a block, when the launch is too small to fill the GPU

  constexpr uint32_t shared_bytes(uint32_t warps) const {
    return block_shared_bytes + warps * warp_shared_bytes;
  }
};

}  // namespace gpucrypt::kernels
