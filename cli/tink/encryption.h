#pragma once

#include <string>

#include "cli/tink/segment_cipher.h"

namespace gpucrypt::cli::tink {

// Encrypts one file under the primary key, with a fresh salt.
class Encryption : public Stage {
 public:
  explicit Encryption(const Scheme& scheme);

  // What the file starts with.
  [[nodiscard]] const std::string& header() const { return header_; }
  // How the pieces must be cut.
  [[nodiscard]] Cut cut() const { return cipher_.key().layout.plaintext(); }

  [[nodiscard]] bool is_ordered() const override { return false; }
  void process(Piece& piece, std::size_t worker) override;

 private:
  std::string header_;
  SegmentCipher cipher_;
};

}  // namespace gpucrypt::cli::tink
