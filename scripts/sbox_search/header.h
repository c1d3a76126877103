#pragma once

#include <iosfwd>
#include <span>

#include "scripts/sbox_search/record.h"

namespace sbox_search {

// Writes ciphers/des_sboxes_*.h from one record for each box, in order and of one gate set.
void write_header(std::ostream& out, std::span<const Record> records);

}  // namespace sbox_search
