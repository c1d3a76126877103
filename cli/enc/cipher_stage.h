#pragma once

#include <array>

#include "cli/enc/ending.h"
#include "cli/enc/scheme.h"
#include "cli/stream/piece.h"

namespace gpucrypt::cli {

// Encrypts or decrypts pieces in place. Only CBC encryption needs them in order: in every other
// case a piece's IV follows from its offset or from the ciphertext before it.
class CipherStage : public Stage {
 public:
  // Decryption comes first in a pipeline. It throws BadEnding if the ciphertext ends wrongly, and
  // for a large file does so here, before any work is spent or any output written.
  CipherStage(const Scheme& scheme, Keys keys, Direction direction, const Input& input);

  [[nodiscard]] bool is_ordered() const override;
  void process(Piece& piece, std::size_t worker) override;

 private:
  [[nodiscard]] Block iv_for(const Piece& piece) const;
  void check_length(const Piece& last_piece) const;

  const Scheme& scheme_;
  Keys keys_;
  Direction direction_;
  int mode_;
  std::string label_;
  std::array<CipherContext, kMostWorkers> contexts_;
};

}  // namespace gpucrypt::cli
