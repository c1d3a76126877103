// A step picks a gate, learns on which inputs any output notices it, and computes it on those
// inputs in another way: as one gate over any three signals, or as two, of which the outer reads
// two signals from nearby. Gates that nothing reads any more are dropped.
#include "scripts/aes_sbox_search/walk.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace aes_sbox_search {
namespace {

using sbox_search::Random;
using Signals = std::vector<uint8_t>;
using Inputs = std::array<uint8_t, 3>;

// How often a step may add a gate, and how far above its smallest size a circuit may grow.
constexpr int kGrowthPerMille = 4;
constexpr int kSlack = 3;
constexpr size_t kMostTriples = 24;
// A new gate reads at least one of so many signals, drawn from around the old one.
constexpr size_t kAnchors = 7;

// A function that is prescribed only where `care` is set.
struct Goal {
  Truth value;
  Truth care;
};

struct Surroundings {
  Goal goal;
  Signals usable;  // all that don't depend on the gate
};

Surroundings survey(const Circuit& circuit, int gate) {
  std::vector<Truth> flipped = circuit.values;
  flipped[gate] = ~flipped[gate];
  std::array<bool, 256> depends{};
  depends[gate] = true;
  Surroundings found = {{circuit.values[gate], {}}, {}};
  found.usable.reserve(circuit.size());
  for (int signal = 0; signal < circuit.size(); ++signal) {
    const Inputs& in = circuit.gates[signal].in;
    if (signal > gate && (depends[in[0]] || depends[in[1]] || depends[in[2]])) {
      depends[signal] = true;
      flipped[signal] = Circuit::evaluate(circuit.gates[signal], flipped);
    } else if (signal != gate) {
      found.usable.push_back(uint8_t(signal));
    }
  }
  for (const uint8_t output : circuit.outputs) {
    found.goal.care = found.goal.care | (flipped[output] ^ circuit.values[output]);
  }
  return found;
}

// The gate over these inputs that meets the goal, if any. Entries that don't matter are random.
std::optional<Gate> fit(const Circuit& circuit, const Inputs& in, const Goal& goal,
                        Random& random) {
  auto table = unsigned(random.below(256));
  for (unsigned entry = 0; entry < 8; ++entry) {
    const Truth where = goal.care & circuit.values[in[0]].equal_to((entry & 4) != 0) &
                        circuit.values[in[1]].equal_to((entry & 2) != 0) &
                        circuit.values[in[2]].equal_to((entry & 1) != 0);
    const bool has_ones = (where & goal.value).any();
    const bool has_zeros = (where & ~goal.value).any();
    if (has_ones && has_zeros) {
      return std::nullopt;
    }
    table = (table | unsigned{has_ones} << entry) & ~(unsigned{has_zeros} << entry);
  }
  return Gate{in, uint8_t(table)};
}

// A gate's inputs must tell apart any two input values on which its goal differs. XOR with a
// constant pairs off all input values at once, so a few constants give each signal a fingerprint:
// which of a sample of such pairs it fails to tell apart.
struct Fingerprints {
  std::array<uint64_t, 256> blind;  // in the order of the usable signals
  uint64_t sample = 0;
};

// The table of f(input ^ constant), folded to the 64 inputs of one word.
uint64_t partner_word(const Truth& truth, int word, int constant) {
  uint64_t bits = truth.word[word ^ constant / 64];
#pragma GCC unroll 6
  for (int span = 1; span < 64; span *= 2) {
    const uint64_t lower = ~uint64_t{0} / ((uint64_t{1} << span) + 1);
    const int shift = constant & span;
    bits = (bits & lower) << shift | (bits & ~lower) >> shift;
  }
  return bits;
}

Fingerprints take_fingerprints(const Circuit& circuit, const Signals& usable, const Goal& goal,
                               Random& random) {
  Fingerprints prints{};
  for (int attempt = 0; attempt < 10 && std::popcount(prints.sample) < 52; ++attempt) {
    const int word = random.below(4);
    const int constant = 1 + random.below(kInputValues - 1);
    const int rotation = random.below(64);
    const auto differs = [&](const Truth& truth) {
      return std::rotl(truth.word[word] ^ partner_word(truth, word, constant), rotation);
    };
    const uint64_t both_matter = goal.care.word[word] & partner_word(goal.care, word, constant);
    const uint64_t fresh = differs(goal.value) & std::rotl(both_matter, rotation) & ~prints.sample;
    prints.sample |= fresh;
    for (size_t i = 0; i < usable.size(); ++i) {
      prints.blind[i] |= fresh & ~differs(circuit.values[usable[i]]);
    }
  }
  return prints;
}

// Some of the gates that meet the goal. `usable` has the anchors first, and the rest in random
// order.
std::vector<Gate> find_gates(const Circuit& circuit, const Signals& usable, const Goal& goal,
                             Random& random) {
  const Fingerprints prints = take_fingerprints(circuit, usable, goal, random);
  std::vector<Gate> gates;
  const size_t count = usable.size();
  for (size_t i = 0; i < kAnchors; ++i) {
    for (size_t j = i + 1; j < count; ++j) {
      const uint64_t blind = prints.blind[i] & prints.blind[j];
      const auto completes = [&](uint64_t third) { return (blind & third) == 0; };
      // Counted first, since that loop is vectorised and nearly always finds none.
      if (std::count_if(&prints.blind[j + 1], &prints.blind[count], completes) == 0) {
        continue;
      }
      for (size_t k = j + 1, found = 0; k < count && found < 2; ++k) {
        if (completes(prints.blind[k])) {
          if (const auto gate = fit(circuit, {usable[i], usable[j], usable[k]}, goal, random)) {
            gates.push_back(*gate);
            ++found;
          }
        }
      }
      if (gates.size() >= kMostTriples) {
        return gates;
      }
    }
  }
  return gates;
}

// Calls visit(signal) for each gate that an output needs, after those that it reads.
template <class Visit>
void for_each_live_gate(const std::vector<Gate>& gates, const Circuit& circuit, Visit visit) {
  std::array<bool, 256> seen{};
  const auto descend = [&](const auto& self, uint8_t signal) -> void {
    if (signal >= kBits && !std::exchange(seen[signal], true)) {
      for (const uint8_t in : gates[signal].in) {
        self(self, in);
      }
      visit(signal);
    }
  };
  for (const uint8_t output : circuit.outputs) {
    descend(descend, output);
  }
}

Circuit rebuild(const std::vector<Gate>& gates, const Circuit& old) {
  static const Circuit kEmpty;
  Circuit circuit = kEmpty;
  circuit.gates.reserve(gates.size() + 1);
  circuit.values.reserve(gates.size() + 1);
  std::array<uint8_t, 256> moved = {0, 1, 2, 3, 4, 5, 6, 7};
  for_each_live_gate(gates, old, [&](uint8_t signal) {
    const Inputs& in = gates[signal].in;
    moved[signal] = circuit.add({{moved[in[0]], moved[in[1]], moved[in[2]]}, gates[signal].table});
  });
  std::ranges::transform(old.outputs, circuit.outputs.begin(), [&](int at) { return moved[at]; });
  return circuit;
}

// A signal that the gate reads, or one that is a gate or two away.
uint8_t draw_neighbour(const Circuit& circuit, int gate, const Signals& usable, Random& random) {
  const auto input_of = [&](int signal) {
    return signal < kBits ? uint8_t(signal) : circuit.gates[signal].in[random.below(3)];
  };
  uint8_t signal = input_of(gate);
  for (int depth = random.below(3); depth > 0 && random.below(4) != 0; --depth) {
    signal = input_of(signal);
  }
  return random.below(6) == 0 ? usable[random.below(int(usable.size()))] : signal;
}

// What an inner gate must compute, so that an outer one over it and `a` and `b` meets the goal.
Goal inner_goal(const Goal& goal, const Truth& a, const Truth& b, Random& random) {
  Goal inner = {goal.value, {}};
  const int polarities = random.below(16);
  for (int entry = 0; entry < 4; ++entry) {
    const Truth where = goal.care & a.equal_to((entry & 2) != 0) & b.equal_to((entry & 1) != 0);
    if ((where & goal.value).any() && (where & ~goal.value).any()) {
      inner.care = inner.care | where;
      inner.value = (polarities >> entry & 1) != 0 ? inner.value ^ where : inner.value;
    }
  }
  return inner;
}

void step(Circuit& circuit, int most_gates, Random& random) {
  const int target = kBits + random.below(circuit.gate_count());
  auto [goal, usable] = survey(circuit, target);
  for (size_t i = usable.size(); i > 1; --i) {
    std::swap(usable[i - 1], usable[random.below(int(i))]);
  }
  for (size_t i = 0; i < kAnchors; ++i) {
    const auto neighbour =
        std::ranges::find(usable, draw_neighbour(circuit, target, usable, random));
    std::swap(usable[i], *std::max(neighbour, usable.begin() + ptrdiff_t(i)));
  }

  const bool two_gates = random.below(5) != 0;
  const uint8_t a = draw_neighbour(circuit, target, usable, random);
  const uint8_t b = draw_neighbour(circuit, target, usable, random);
  const Goal wanted =
      two_gates ? inner_goal(goal, circuit.values[a], circuit.values[b], random) : goal;

  std::vector<Gate> best;
  int best_score = (most_gates + 1) * 256;
  std::vector<Gate> gates = circuit.gates;
  for (const Gate& gate : find_gates(circuit, usable, wanted, random)) {
    gates.resize(circuit.size());
    gates[target] = gate;
    if (two_gates) {
      gates.push_back(gate);
      const uint8_t inner = circuit.add(gate);
      gates[target] = fit(circuit, {a, b, inner}, goal, random).value();
      circuit.gates.pop_back();
      circuit.values.pop_back();
    }
    int score = random.below(256);
    for_each_live_gate(gates, circuit, [&](uint8_t /*signal*/) { score += 256; });
    if (score < best_score) {
      best_score = score;
      best = gates;
    }
  }
  if (!best.empty()) {
    circuit = rebuild(best, circuit);
  }
}

}  // namespace

Circuit walk(Circuit circuit, long steps, Random& random) {
  circuit = rebuild(circuit.gates, circuit);
  Circuit smallest = circuit;
  for (long i = 0; i < steps; ++i) {
    const bool may_grow =
        circuit.gate_count() < smallest.gate_count() + kSlack && random.per_mille(kGrowthPerMille);
    step(circuit, circuit.gate_count() + (may_grow ? 1 : 0), random);
    if (circuit.gate_count() <= smallest.gate_count()) {
      smallest = circuit;
    }
  }
  return smallest;
}

}  // namespace aes_sbox_search
