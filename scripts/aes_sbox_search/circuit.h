// A circuit of three-input gates over a byte, with the truth table of every signal.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace aes_sbox_search {

constexpr int kBits = 8;  // of the input, and of the output
constexpr int kInputValues = 1 << kBits;

// One bit for each value of the input.
struct Truth {
  std::array<uint64_t, 4> word{};

  template <class Function>
  static Truth of(Function function) {
    Truth truth;
    for (int input = 0; input < kInputValues; ++input) {
      truth.word[input / 64] |= uint64_t{function(uint8_t(input)) & 1U} << input % 64;
    }
    return truth;
  }

  template <class Combine>
  Truth with(const Truth& other, Combine combine) const {
    Truth result;
    for (size_t i = 0; i < word.size(); ++i) {
      result.word[i] = combine(word[i], other.word[i]);
    }
    return result;
  }

  Truth operator&(const Truth& other) const { return with(other, std::bit_and{}); }
  Truth operator|(const Truth& other) const { return with(other, std::bit_or{}); }
  Truth operator^(const Truth& other) const { return with(other, std::bit_xor{}); }
  Truth operator~() const { return {{~word[0], ~word[1], ~word[2], ~word[3]}}; }
  bool operator==(const Truth&) const = default;

  bool any() const { return (word[0] | word[1] | word[2] | word[3]) != 0; }
  bool at(int input) const { return (word[input / 64] >> input % 64 & 1) != 0; }
  // Itself if `value` is true, and else its complement.
  Truth equal_to(bool value) const { return value ? *this : ~*this; }
};

// The table is lop3's: bit 4a + 2b + c is the output for inputs a, b and c.
struct Gate {
  std::array<uint8_t, 3> in;
  uint8_t table;
};

// Signals are numbered: the inputs, least significant first, and then the gates. A gate reads only
// earlier signals.
struct Circuit {
  std::vector<Gate> gates = std::vector<Gate>(kBits);
  std::vector<Truth> values;
  std::array<uint8_t, kBits> outputs{};

  Circuit() {
    for (int bit = 0; bit < kBits; ++bit) {
      values.push_back(Truth::of([&](uint8_t input) { return input >> bit; }));
    }
  }

  int size() const { return int(values.size()); }
  int gate_count() const { return size() - kBits; }

  static Truth evaluate(const Gate& gate, const std::vector<Truth>& values) {
    const auto bit = [&](int i) { return 0 - uint64_t{gate.table >> i & 1U}; };
    const auto choose = [](uint64_t by, uint64_t one, uint64_t zero) {
      return zero ^ (by & (one ^ zero));
    };
    Truth result;
    for (size_t i = 0; i < result.word.size(); ++i) {
      const uint64_t a = values[gate.in[0]].word[i];
      const uint64_t b = values[gate.in[1]].word[i];
      const uint64_t c = values[gate.in[2]].word[i];
      result.word[i] = choose(a, choose(b, choose(c, bit(7), bit(6)), choose(c, bit(5), bit(4))),
                              choose(b, choose(c, bit(3), bit(2)), choose(c, bit(1), bit(0))));
    }
    return result;
  }

  uint8_t add(const Gate& gate) {
    gates.push_back(gate);
    values.push_back(evaluate(gate, values));
    return uint8_t(size() - 1);
  }
};

}  // namespace aes_sbox_search
