#pragma once

#include "scripts/sbox_search/record.h"

namespace sbox_search {

// Rewires the record's circuit at random, and returns the last of the smallest circuits met.
Record take_walk(Record record, Walk walk);

Record follow_recipe(int arity, int box, const Recipe& recipe);

}  // namespace sbox_search
