// The end of a ciphertext is all that tells a right key from a wrong one, and only by its padding.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "cli/enc/scheme.h"
#include "cli/stream/piece.h"

namespace gpucrypt::cli {

struct Ending {
  std::uint64_t length = 0;                             // Of the whole ciphertext.
  std::array<unsigned char, 2 * kLargestBlock> tail{};  // Its last bytes, aligned to the right.

  static Ending of(const Piece& last_piece);
};

// Whether the ciphertext has whole blocks and, if it is padded, valid padding under these keys.
bool ends_well(const Scheme& scheme, const Keys& keys, const Ending& ending);

// Names the likely cause, having tried the usual mistakes on the last block.
class BadEnding : public BadData {
 public:
  BadEnding(const Scheme& scheme, const Keys& keys, const Ending& ending, const std::string& label);
};

}  // namespace gpucrypt::cli
