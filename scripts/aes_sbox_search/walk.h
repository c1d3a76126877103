// A random walk among the circuits that compute the same outputs.
#pragma once

#include "scripts/aes_sbox_search/circuit.h"
#include "scripts/sbox_search/random.h"

namespace aes_sbox_search {

// Returns the smallest circuit on the way, and of those the last.
Circuit walk(Circuit circuit, long steps, sbox_search::Random& random);

}  // namespace aes_sbox_search
