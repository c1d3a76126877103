#pragma once

#include "cli/tink/decryption.h"

namespace gpucrypt::cli::tink {

// Reads past the header, and returns the cipher of the key that wrote the file. `wanted` is the
// place in the plaintext that will be read first. Throws NotEncrypted, WrongKey or Damaged.
SegmentCipher find_key(const Scheme& scheme, Input& input, std::uint64_t wanted);

// A copy of a segment, without moving on from the start of the first. It is empty if the input has
// no such segment, or is a pipe that would have to be read too far.
struct Sample {
  Secret segment;
  SegmentCipher::Place place;
};
Sample sample_segment(Input& input, const Layout& layout, std::uint64_t index);

}  // namespace gpucrypt::cli::tink
