// Explains a ciphertext that ends wrongly, having tried the usual mistakes on its last block.
#pragma once

#include <string>
#include <vector>

#include "cli/enc/ending.h"

namespace gpucrypt::cli {

// Other flags under which the padding is valid.
struct Fit {
  std::string change;  // What differs from the flags that were given.
  std::string flags;   // All of them, as CipherOptions::describe() gives them.
  std::size_t padding_length;
};

class BadEnding : public BadData {
 public:
  BadEnding(const Scheme& scheme, const Keys& keys, const Ending& ending, const std::string& label);

  // The likeliest first.
  [[nodiscard]] const std::vector<Fit>& fits() const { return fits_; }

 private:
  BadEnding(const std::string& cause, std::vector<Fit> fits);

  std::vector<Fit> fits_;
};

}  // namespace gpucrypt::cli
