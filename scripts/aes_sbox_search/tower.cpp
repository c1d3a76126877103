// Write x = a*u + b*v, with a and b in the subfield GF(16). The norm n = x^17 lies there too, and
//
//   n   = a*b * (u*v^16 + u^16*v) + terms that are linear in x
//   1/x = (a/n) * u^16 + (b/n) * v^16
//
// So inversion is three products in GF(16), one function of four bits, and linear maps. Karatsuba's
// method, used twice, makes a product of nine ANDs, each of the same linear form of both factors.
// The linear maps are never written down: they are solved for, from truth tables.
#include "scripts/aes_sbox_search/tower.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>
#include <optional>

#include "ciphers/aes_field.h"

namespace aes_sbox_search {
namespace {

using sbox_search::Random;
using Signals = std::vector<uint8_t>;
using Map = std::array<uint8_t, kInputValues>;

constexpr uint8_t kXor = 0x96;
constexpr uint8_t kXorOfTwo = 0x3C;
constexpr uint8_t kAndOfTwo = 0xC0;
constexpr uint8_t kChoose = 0xCA;

uint8_t times(uint8_t a, uint8_t b) { return uint8_t(gpucrypt::aes::multiply_bytes(a, b)); }

uint8_t power(uint8_t x, int exponent) {
  const uint8_t root = exponent > 1 ? power(times(x, x), exponent / 2) : 1;
  return exponent % 2 != 0 ? times(root, x) : root;
}

uint8_t substitute(uint8_t x) { return uint8_t(gpucrypt::aes::substitute_bytes(x)); }

// The element of GF(16) with this logarithm. 3 generates GF(256).
uint8_t subfield_element(int logarithm) { return power(3, 17 * logarithm); }

// Every linear form on GF(16) is the trace of a multiple.
uint8_t trace(uint8_t x) { return x ^ power(x, 2) ^ power(x, 4) ^ power(x, 8); }

// Gaussian elimination. Tables that differ by a complement count as equal, since gates absorb one.
class Span {
 public:
  using Terms = std::bitset<256>;

  // Returns whether the signal was independent of those before it.
  bool add(const Truth& value, int signal) {
    Row row = reduce(value);
    row.terms.flip(signal);
    if (!row.value.any()) {
      return false;
    }
    while (!row.value.at(row.pivot)) {
      ++row.pivot;
    }
    rows_.push_back(row);
    return true;
  }

  Terms terms_of(const Truth& value) const { return reduce(value).terms; }

 private:
  struct Row {
    Truth value;
    Terms terms;
    int pivot;
  };

  Row reduce(const Truth& value) const {
    Row result = {value.equal_to(!value.at(0)), {}, 0};
    for (const Row& row : rows_) {
      if (result.value.at(row.pivot)) {
        result.value = result.value ^ row.value;
        result.terms ^= row.terms;
      }
    }
    return result;
  }

  std::vector<Row> rows_;
};

// Adds a gate that XORs two or three of `known` into `target` or its complement, if there are such.
std::optional<uint8_t> add_sum(Circuit& circuit, const Signals& known, const Truth& target) {
  const auto is_constant = [](const Truth& value) { return !value.any() || !(~value).any(); };
  for (size_t i = 0; i < known.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Truth rest = target ^ circuit.values[known[i]] ^ circuit.values[known[j]];
      if (is_constant(rest)) {
        return circuit.add({{known[i], known[j], known[j]}, uint8_t(kXorOfTwo ^ -rest.at(0))});
      }
      for (size_t k = 0; k < j; ++k) {
        if (const Truth last = rest ^ circuit.values[known[k]]; is_constant(last)) {
          return circuit.add({{known[i], known[j], known[k]}, uint8_t(kXor ^ -last.at(0))});
        }
      }
    }
  }
  return std::nullopt;
}

// The XOR of three signals that the most sums contain, with ties broken at random.
Gate commonest_triple(const std::vector<Span::Terms>& sums, int signals, Random& random) {
  std::map<std::array<uint8_t, 3>, int> scores;
  for (const Span::Terms& sum : sums) {
    Signals terms;
    for (int signal = 0; signal < signals; ++signal) {
      terms.insert(terms.end(), sum[signal] ? 1 : 0, uint8_t(signal));
    }
    for (size_t i = 0; i < terms.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        for (size_t k = 0; k < j; ++k) {
          scores[{terms[i], terms[j], terms[k]}] += 100 + random.below(20);
        }
      }
    }
  }
  const auto score_of = [](const auto& entry) { return entry.second; };
  return {std::ranges::max_element(scores, {}, score_of)->first, kXor};
}

// Builds each target, greedily, from XORs of the `known` signals.
Signals add_linear_layer(Circuit& circuit, Signals known, const std::vector<Truth>& targets,
                         Random& random) {
  Span span;
  for (const uint8_t signal : known) {
    span.add(circuit.values[signal], signal);
  }
  std::vector<Span::Terms> sums(targets.size());
  std::ranges::transform(targets, sums.begin(), [&](auto& value) { return span.terms_of(value); });
  Signals built(targets.size());
  for (size_t left = targets.size(); left > 0;) {
    const size_t before = left;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (sums[i].none()) {
        continue;
      }
      const auto same = std::ranges::find(circuit.values, targets[i]);
      if (const auto signal = same != circuit.values.end() ? uint8_t(same - circuit.values.begin())
                                                           : add_sum(circuit, known, targets[i])) {
        known.push_back(built[i] = *signal);
        sums[i].reset();
        --left;
      } else if (sums[i].count() == 1) {  // Only its complement exists.
        const auto other =
            uint8_t(std::ranges::find(circuit.values, ~targets[i]) - circuit.values.begin());
        built[i] = circuit.add({{other, other, other}, 0x0F});
        sums[i].reset();
        --left;
      }
    }
    if (left == before) {
      const Gate gate = commonest_triple(sums, circuit.size(), random);
      known.push_back(circuit.add(gate));
      for (Span::Terms& sum : sums) {
        if (std::ranges::all_of(gate.in, [&](uint8_t in) { return sum[in]; })) {
          sum.flip(gate.in[0]).flip(gate.in[1]).flip(gate.in[2]).flip(known.back());
        }
      }
    }
  }
  return built;
}

// Any function of four signals, as a choice between two functions of three.
uint8_t add_function(Circuit& circuit, const Signals& in, const Truth& target) {
  std::array<uint8_t, 2> tables{};
  for (int input = 0; input < kInputValues; ++input) {
    const auto bit = [&](int i) { return int(circuit.values[in[i]].at(input)); };
    tables[bit(3)] |= int(target.at(input)) << (4 * bit(0) + 2 * bit(1) + bit(2));
  }
  return circuit.add({{in[3], circuit.add({{in[0], in[1], in[2]}, tables[1]}),
                       circuit.add({{in[0], in[1], in[2]}, tables[0]})},
                      kChoose});
}

void add_products(Circuit& circuit, const Signals& a, const Signals& b, Signals& products) {
  for (size_t i = 0; i < a.size(); ++i) {
    products.push_back(circuit.add({{a[i], b[i], b[i]}, kAndOfTwo}));
  }
}

// The nine forms of Karatsuba's method: those of three cosets of GF(4) in GF(16).
std::vector<Truth> karatsuba_forms(const Map& element, const std::array<int, 3>& cosets) {
  std::vector<Truth> forms;
  for (const int coset : cosets) {
    for (int logarithm = coset; logarithm < 15; logarithm += 5) {
      const uint8_t factor = subfield_element(logarithm);
      forms.push_back(
          Truth::of([&](uint8_t input) { return trace(times(factor, element[input])); }));
    }
  }
  return forms;
}

// Four independent forms of an element of GF(16), drawn at random.
std::vector<Truth> draw_bits(const Map& element, Random& random) {
  std::vector<Truth> bits;
  for (Span span; bits.size() < 4;) {
    const uint8_t factor = subfield_element(random.below(15));
    const Truth form =
        Truth::of([&](uint8_t input) { return trace(times(factor, element[input])); });
    bits.insert(bits.end(), span.add(form, 0) ? 1 : 0, form);
  }
  return bits;
}

// For each input of the box: its output, and the parts of the element x that is inverted.
struct Tower {
  Map output, a, b, norm, inverse_norm;
};

Tower draw_tower(bool inverse, Random& random) {
  const auto u = uint8_t(1 + random.below(255));
  uint8_t v = 0;
  while (v == 0 || power(v, 15) == power(u, 15)) {
    v = uint8_t(random.below(256));
  }
  const uint8_t scale = subfield_element(random.below(15));
  Tower tower{};
  for (int i = 0; i < kInputValues; ++i) {
    const uint8_t a = i / 16 < 15 ? subfield_element(i / 16) : 0;
    const uint8_t b = i % 16 < 15 ? subfield_element(i % 16) : 0;
    const uint8_t x = times(a, u) ^ times(b, v);
    const uint8_t reciprocal = power(x, 254);
    const uint8_t input = inverse ? substitute(reciprocal) : x;
    tower.output[input] = inverse ? reciprocal : substitute(x);
    tower.a[input] = a;
    tower.b[input] = b;
    tower.norm[input] = power(x, 17);
    tower.inverse_norm[input] = times(scale, power(reciprocal, 17));
  }
  return tower;
}

}  // namespace

Circuit make_tower_circuit(bool inverse, Random& random) {
  const Tower tower = draw_tower(inverse, random);
  const std::array<int, 3> cosets = {0, 1, 2 + random.below(2)};
  Circuit circuit;
  const auto all_signals = [&] {
    Signals signals(circuit.size());
    std::iota(signals.begin(), signals.end(), 0);
    return signals;
  };

  std::vector<Truth> forms = karatsuba_forms(tower.a, cosets);
  std::ranges::copy(karatsuba_forms(tower.b, cosets), std::back_inserter(forms));
  const Signals top = add_linear_layer(circuit, all_signals(), forms, random);
  const Signals a(top.begin(), top.begin() + 9);
  const Signals b(top.begin() + 9, top.end());

  Signals products;
  add_products(circuit, a, b, products);
  const Signals norm =
      add_linear_layer(circuit, all_signals(), draw_bits(tower.norm, random), random);

  Signals inverse_bits;
  for (const Truth& bit : draw_bits(tower.inverse_norm, random)) {
    inverse_bits.push_back(add_function(circuit, norm, bit));
  }
  const Signals inverse_forms =
      add_linear_layer(circuit, inverse_bits, karatsuba_forms(tower.inverse_norm, cosets), random);

  products.clear();
  add_products(circuit, a, inverse_forms, products);
  add_products(circuit, b, inverse_forms, products);
  std::vector<Truth> outputs;
  outputs.reserve(kBits);
  for (int bit = 0; bit < kBits; ++bit) {
    outputs.push_back(Truth::of([&](uint8_t input) { return tower.output[input] >> bit; }));
  }
  std::ranges::copy(add_linear_layer(circuit, products, outputs, random), circuit.outputs.begin());
  return circuit;
}

}  // namespace aes_sbox_search
