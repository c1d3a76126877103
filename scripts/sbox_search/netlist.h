// Circuits as they are stored and printed, and the functions that they must compute.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ciphers/des_sbox_tables.h"

namespace sbox_search {

// A truth table, or a set of its rows: bit r belongs to the box's input r.
using Rows = uint64_t;

constexpr int kBoxes = 8;
constexpr int kInputs = 6;
constexpr int kOutputs = 4;

constexpr std::array<Rows, kInputs> kInputRows = {0xFFFFFFFF00000000, 0xFFFF0000FFFF0000,
                                                  0xFF00FF00FF00FF00, 0xF0F0F0F0F0F0F0F0,
                                                  0xCCCCCCCCCCCCCCCC, 0xAAAAAAAAAAAAAAAA};

// Boxes count from 0, and output 0 is the most significant.
constexpr Rows output_rows(int box, int output) {
  Rows rows = 0;
  for (int r = 0; r < 64; ++r) {
    const Rows entry = gpucrypt::des::kSboxTables[box][(r >> 4 & 2) | (r & 1)][r >> 1 & 15];
    rows |= (entry >> (kOutputs - 1 - output) & 1) << r;
  }
  return rows;
}

// Any function of its first two or three inputs. Input 0 is the top bit of the index into `table`.
struct Gate {
  std::array<uint8_t, 3> in;
  uint8_t table;
};

template <int Arity>
Rows evaluate(const Gate& gate, const Rows* values) {
  std::array<Rows, 1 << Arity> entries;
  for (int i = 0; i < 1 << Arity; ++i) {
    entries[i] = -Rows(gate.table >> i & 1);
  }
  for (int k = 0, half = 1 << (Arity - 1); k < Arity; ++k, half /= 2) {
    for (int i = 0; i < half; ++i) {
      entries[i] ^= (entries[i] ^ entries[i + half]) & values[gate.in[k]];
    }
  }
  return entries[0];
}

// Changes the table so that the gate gives the same result from the complement of input `k`.
inline void absorb_inversion(Gate& gate, int arity, int k) {
  unsigned table = 0;
  for (int i = 0; i < 1 << arity; ++i) {
    table |= (gate.table >> (i ^ 1 << (arity - 1 - k)) & 1U) << i;
  }
  gate.table = uint8_t(table);
}

// Signals 0 to 5 are the inputs, and gate i drives signal 6 + i from earlier ones. An output may be
// the complement of the standard's.
struct Netlist {
  int arity = 0;
  std::vector<Gate> gates;
  std::array<uint8_t, kOutputs> outputs{};

  std::vector<Rows> simulate() const {
    std::vector<Rows> values(kInputRows.begin(), kInputRows.end());
    for (const Gate& gate : gates) {
      values.push_back(arity == 2 ? evaluate<2>(gate, values.data())
                                  : evaluate<3>(gate, values.data()));
    }
    return values;
  }

  bool computes(int box) const {
    const std::vector<Rows> values = simulate();
    for (int i = 0; i < kOutputs; ++i) {
      const Rows wanted = output_rows(box, i);
      if (values[outputs[i]] != wanted && values[outputs[i]] != ~wanted) {
        return false;
      }
    }
    return true;
  }
};

// What the search has room for: a set of signals is one machine word, or two.
constexpr int max_signals(int arity) { return arity == 3 ? 64 : 128; }
constexpr int max_gates(int arity) { return max_signals(arity) - kInputs - 1; }

}  // namespace sbox_search
