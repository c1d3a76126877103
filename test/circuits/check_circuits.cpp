// Runs the generated circuits on all 64 inputs and counts their gates. Prints a line for each box:
//
//   GATE_SET BOX WRONG_OUTPUTS GATES_EVALUATED GATES_THAT_REACH_AN_OUTPUT
//
// and "GATE_SET kGates N" for each set.
#include <array>
#include <cstdio>
#include <set>

#include "ciphers/des_sbox_tables.h"
#include "ciphers/des_sboxes_gate2.h"
#include "ciphers/des_sboxes_lut3.h"

namespace {

// A word that remembers which gates made it.
struct Traced {
  std::set<int> gates;
};

// A complement is free only as the left side of an AND.
struct Complement {
  Traced of;
};

int gates_evaluated = 0;

Traced gate(std::initializer_list<Traced> inputs) {
  Traced result{{gates_evaluated++}};
  for (const Traced& input : inputs) {
    result.gates.insert(input.gates.begin(), input.gates.end());
  }
  return result;
}

Complement operator~(const Traced& a) { return {a}; }
Traced operator&(const Complement& a, const Traced& b) { return gate({a.of, b}); }
Traced operator&(const Traced& a, const Traced& b) { return gate({a, b}); }
Traced operator|(const Traced& a, const Traced& b) { return gate({a, b}); }
Traced operator^(const Traced& a, const Traced& b) { return gate({a, b}); }

template <unsigned Table>
Traced lut3(const Traced& a, const Traced& b, const Traced& c) {
  return gate({a, b, c});
}

template <class Circuits, class Word>
gpucrypt::SboxOutput<Word> run_box(int box, const std::array<Word, 6>& x) {
  constexpr std::array kBoxes = {&Circuits::template s1<Word>, &Circuits::template s2<Word>,
                                 &Circuits::template s3<Word>, &Circuits::template s4<Word>,
                                 &Circuits::template s5<Word>, &Circuits::template s6<Word>,
                                 &Circuits::template s7<Word>, &Circuits::template s8<Word>};
  return kBoxes.at(box)(x[0], x[1], x[2], x[3], x[4], x[5]);
}

template <class Circuits>
int count_wrong_outputs(int box) {
  int wrong = 0;
  for (unsigned input = 0; input < 64; ++input) {
    std::array<uint64_t, 6> x;
    for (int i = 0; i < 6; ++i) {
      x[i] = -uint64_t{input >> (5 - i) & 1};
    }
    const unsigned row = (input >> 4 & 2) | (input & 1);
    const unsigned expected = gpucrypt::des::kSboxTables[box][row][input >> 1 & 15];
    const auto output = run_box<Circuits>(box, x);
    for (int i = 0; i < 4; ++i) {
      const uint64_t bit = (expected >> (3 - i) ^ Circuits::kInverted >> (4 * box + i)) & 1;
      wrong += int(output.bit[i] != -bit);
    }
  }
  return wrong;
}

template <class Circuits>
void report(const char* gate_set) {
  for (int box = 0; box < 8; ++box) {
    gates_evaluated = 0;
    std::set<int> live;
    for (const Traced& output : run_box<Circuits, Traced>(box, {}).bit) {
      live.insert(output.gates.begin(), output.gates.end());
    }
    std::printf("%s %d %d %d %zu\n", gate_set, box + 1, count_wrong_outputs<Circuits>(box),
                gates_evaluated, live.size());
  }
  std::printf("%s kGates %d\n", gate_set, Circuits::kGates);
}

}  // namespace

int main() {
  report<gpucrypt::des::lut3_circuits::Circuits>("lut3");
  report<gpucrypt::des::gate2_circuits::Circuits>("gate2");
}
