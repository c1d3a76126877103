// A circuit in the form that the search edits, a million times a second.
#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "scripts/sbox_search/netlist.h"

namespace sbox_search {

template <int Arity>
struct Circuit {
  static constexpr int kRoom = max_signals(Arity);
  using Signals = std::conditional_t<kRoom == 64, uint64_t, __uint128_t>;

  static Signals only(int signal) { return Signals{1} << signal; }
  static bool has(Signals set, int signal) { return (set >> signal & 1) != 0; }
  static int count(Signals set) {
    return std::popcount(uint64_t(set)) + std::popcount(uint64_t(__uint128_t{set} >> 64));
  }

  explicit Circuit(const Netlist& netlist) : outputs(netlist.outputs) {
    std::ranges::copy(kInputRows, values.begin());
    for (const Gate& gate : netlist.gates) {
      append(gate);
    }
  }

  Netlist netlist() const {
    return {Arity, {gates.begin() + kInputs, gates.begin() + size}, outputs};
  }

  int gate_count() const { return size - kInputs; }

  Signals feeding(const Gate& gate) const {
    Signals set = 0;
    for (int k = 0; k < Arity; ++k) {
      set |= cones[gate.in[k]];
    }
    return set;
  }

  void append(const Gate& gate) {
    gates[size] = gate;
    values[size] = evaluate<Arity>(gate, values.data());
    cones[size] = only(size) | feeding(gate);
    ++size;
  }

  // Keeps the gates of `early` and then those of `late`, each in their present order.
  void reorder(Signals early, Signals late) {
    std::array<uint8_t, kRoom> moved_to = {0, 1, 2, 3, 4, 5};
    const auto old_gates = gates;
    std::array<Rows, kRoom> old_values;
    std::copy_n(values.begin(), size, old_values.begin());
    size = kInputs;
    for (const Signals set : {early, late}) {
      for_each(set, [&](int signal) {
        Signals cone = only(size);
        for (int k = 0; k < Arity; ++k) {
          const uint8_t input = moved_to[old_gates[signal].in[k]];
          gates[size].in[k] = input;
          cone |= cones[input];
        }
        gates[size].table = old_gates[signal].table;
        values[size] = old_values[signal];
        cones[size] = cone;
        moved_to[signal] = uint8_t(size++);
      });
    }
    for (uint8_t& output : outputs) {
      output = moved_to[output];
    }
  }

  template <class Visit>
  static void for_each(Signals set, Visit visit) {
    for (int base = 0; base < kRoom; base += 64) {
      for (auto word = uint64_t(set >> base); word != 0; word &= word - 1) {
        visit(base + std::countr_zero(word));
      }
    }
  }

  // All indexed by signal. A cone is a gate and every gate that feeds it, however indirectly.
  std::array<Gate, kRoom> gates{};
  std::array<Rows, kRoom> values{};
  std::array<Signals, kRoom> cones{};
  std::array<uint8_t, kOutputs> outputs;
  int size = kInputs;
};

}  // namespace sbox_search
