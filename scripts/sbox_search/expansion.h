#pragma once

#include <cstdint>

#include "scripts/sbox_search/netlist.h"

namespace sbox_search {

// A correct but large circuit to start from: the box's Davio expansion, with the order and the
// polarity of the inputs drawn from `seed`.
Netlist expand(int arity, int box, uint64_t seed);

}  // namespace sbox_search
