#pragma once

#include <cstdint>

namespace sbox_search {

// SplitMix64. The standard's distributions differ between libraries, and a seed must mean the same
// circuit everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  int below(int bound) { return int((bits() >> 32) * uint64_t(bound) >> 32); }

  bool per_mille(int chance) { return below(1000) < chance; }

 private:
  uint64_t state_;
};

}  // namespace sbox_search
