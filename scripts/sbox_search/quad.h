// Four truth tables at a time. The results are the same with and without AVX2.
#pragma once

#include "scripts/sbox_search/netlist.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace sbox_search {

using Quad = Rows __attribute__((vector_size(4 * sizeof(Rows)), may_alias));

// Bit i says that lane i is zero.
inline unsigned empty_lanes(const Quad& quad) {
#if defined(__AVX2__)
  return _mm256_movemask_pd(__m256d(quad == 0));
#else
  return unsigned(quad[0] == 0) | unsigned(quad[1] == 0) << 1 | unsigned(quad[2] == 0) << 2 |
         unsigned(quad[3] == 0) << 3;
#endif
}

// The rows on which a gate with the given inputs reads each entry of its table.
template <int Arity>
class Entries {
 public:
  Entries(const Gate& gate, const Rows* values) {
    constexpr Rows kAll = ~Rows{0};
    low_ = (Quad{kAll, 0, kAll, 0} ^ values[gate.in[Arity - 1]]) &
           (Quad{kAll, kAll, 0, 0} ^ values[gate.in[Arity - 2]]);
    if constexpr (Arity == 3) {
      high_ = low_ & values[gate.in[0]];
      low_ ^= high_;
    }
  }

  // The entries that some of `rows` read, as bits of a table.
  unsigned read_by(Rows rows) const {
    if constexpr (Arity == 3) {
      return 0xFF ^ (empty_lanes(low_ & rows) | empty_lanes(high_ & rows) << 4);
    }
    return 0xF ^ empty_lanes(low_ & rows);
  }

 private:
  Quad low_;
  Quad high_{};
};

}  // namespace sbox_search
