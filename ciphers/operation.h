// Names one computation: a cipher, a mode and a direction.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpucrypt {

enum class Algorithm : uint8_t { des, des3, aes128, aes192, aes256 };
enum class Mode : uint8_t { ecb, cbc, ctr, gcm };

struct Operation {
  Algorithm algorithm;
  Mode mode;
  bool encrypt;

  constexpr bool operator==(const Operation&) const = default;

  constexpr bool is_des() const { return algorithm <= Algorithm::des3; }
  constexpr bool uses_counter() const { return mode >= Mode::ctr; }
  // Each block waits for the one before it, so only separate messages can run side by side.
  constexpr bool is_serial() const { return mode == Mode::cbc && encrypt; }
  // Whether running it gives a block besides the output: GCM's hash, or CBC's next IV.
  constexpr bool has_result() const { return mode == Mode::gcm || is_serial(); }
  constexpr size_t block_size() const { return is_des() ? 8 : 16; }
  constexpr int des_passes() const { return algorithm == Algorithm::des ? 1 : 3; }
  constexpr int aes_rounds() const { return 10 + 2 * (int(algorithm) - int(Algorithm::aes128)); }
};

}  // namespace gpucrypt
