// GHASH of each piece's ciphertext, as its share of the whole message's hash.
#pragma once

#include "ciphers/gf128.h"
#include "cuda/kernels/access.h"

namespace gpucrypt::kernels {

// The hash is the sum of block * H^(distance from the end). Each lane sums every 32nd block by
// Horner's rule in H^32, and then makes up the distance that remains, so no lane waits for another.
struct Ghash {
  static constexpr Shape kShape = {kBlockRowBytes, 0, 0, 0, 4};

  static GPUCRYPT_INLINE void run(const Launch& launch, const Thread& thread) {
    for_each_run<kBlockRowBytes>(launch, thread, [&](uint32_t index, Range range) {
      const Piece piece = launch.pieces[index];
      const uint8_t* ciphertext = launch.operation.encrypt ? piece.out : piece.in;
      const gf128::Powers& powers = key_at(launch, piece.key_offset).powers;
      const gf128::Element row_power = load_aligned(&powers.of[5]);
      gf128::Element sum{};
      uint32_t distance = 0;
      for (uint32_t offset = range.begin + thread.lane() * 16; offset < range.end;
           offset += kBlockRowBytes) {
        const Block block = load_block(ciphertext, piece.size, offset);
        sum = gf128::multiply(sum, row_power) ^ gf128::convert(block);
        distance = (piece.size - offset + 15) / 16 + piece.blocks_after;
      }
      thread.xor_as_warp(launch.results[index], gf128::advance(sum, powers, distance));
    });
  }
};

}  // namespace gpucrypt::kernels
