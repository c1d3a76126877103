// The search's starting points: circuits that invert in the tower GF(4) < GF(16) < GF(256).
#pragma once

#include "scripts/aes_sbox_search/circuit.h"
#include "scripts/sbox_search/random.h"

namespace aes_sbox_search {

// A circuit for AES's S-box or its inverse, in a basis drawn at random.
Circuit make_tower_circuit(bool inverse, sbox_search::Random& random);

}  // namespace aes_sbox_search
