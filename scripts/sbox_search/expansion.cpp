#include "scripts/sbox_search/expansion.h"

#include <algorithm>

#include "scripts/sbox_search/random.h"

namespace sbox_search {
namespace {

class Expansion {
 public:
  Expansion(int arity, Random& random) : arity_(arity), negated_(random.bits()) {
    for (int i = 1; i < kInputs; ++i) {
      std::swap(order_[i], order_[random.below(i + 1)]);
    }
  }

  Netlist of_box(int box) {
    Netlist netlist{arity_, {}, {}};
    for (int i = 0; i < kOutputs; ++i) {
      netlist.outputs[i] = build(output_rows(box, i), 0);
    }
    netlist.gates = gates_;
    return netlist;
  }

 private:
  // `function` depends only on the inputs from order_[level] on.
  uint8_t build(Rows function, int level) {
    if (const size_t known = find(function); known < values_.size()) {
      return uint8_t(known);
    }
    if (level == kInputs - arity_) {
      return add(leaf(function));
    }
    const uint8_t input = order_[level];
    const int distance = 32 >> input;
    Rows low = function & ~kInputRows[input];
    Rows high = function & kInputRows[input];
    low |= low << distance;
    high |= high >> distance;

    // function = low ^ (difference & input) = high ^ (difference & ~input)
    const bool negated = (negated_ >> level & 1) != 0;
    const uint8_t base = build(negated ? high : low, level + 1);
    const uint8_t difference = build(low ^ high, level + 1);
    if (difference == find(0)) {
      return base;
    }
    if (arity_ == 3) {
      return add({{base, difference, input}, uint8_t(negated ? 0xB4 : 0x78)});
    }
    const uint8_t product = add({{difference, input}, uint8_t(negated ? 0x4 : 0x8)});
    return add({{base, product}, 0x6});
  }

  Gate leaf(Rows function) const {
    Gate gate{};
    for (int k = 0; k < arity_; ++k) {
      gate.in.at(k) = order_[kInputs - arity_ + k];
    }
    for (int entry = 0; entry < 1 << arity_; ++entry) {
      int row = 0;
      for (int k = 0; k < arity_; ++k) {
        row |= (entry >> (arity_ - 1 - k) & 1) * (32 >> gate.in[k]);
      }
      gate.table |= (function >> row & 1) << entry;
    }
    return gate;
  }

  size_t find(Rows value) const { return std::ranges::find(values_, value) - values_.begin(); }

  uint8_t add(const Gate& gate) {
    const Rows* values = values_.data();
    const Rows value = arity_ == 2 ? evaluate<2>(gate, values) : evaluate<3>(gate, values);
    const size_t signal = find(value);
    if (signal == values_.size()) {
      gates_.push_back(gate);
      values_.push_back(value);
    }
    return uint8_t(signal);
  }

  int arity_;
  uint64_t negated_;
  std::array<uint8_t, kInputs> order_ = {0, 1, 2, 3, 4, 5};
  std::vector<Gate> gates_;
  std::vector<Rows> values_{kInputRows.begin(), kInputRows.end()};
};

}  // namespace

Netlist expand(int arity, int box, uint64_t seed) {
  Random random(seed);
  while (true) {
    Netlist netlist = Expansion(arity, random).of_box(box);
    if (std::ssize(netlist.gates) <= max_gates(arity)) {
      return netlist;
    }
  }
}

}  // namespace sbox_search
