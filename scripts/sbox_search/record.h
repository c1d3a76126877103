// A circuit with its history, as one line of text:
//
//   GATE_SET BOX GATES HEAT START_SEED,SEED:EFFORT,... OUTPUTS TABLE:INPUTS...
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "scripts/sbox_search/netlist.h"

namespace sbox_search {

struct Walk {
  uint32_t seed;
  uint32_t effort;  // thousands of steps
};

// All that a circuit depends on: the seed of its expansion, and the walks taken from there.
struct Recipe {
  uint32_t start_seed = 0;
  std::vector<Walk> walks;
};

struct Record {
  int box = 0;
  int heat = 0;  // how freely the last walk could grow and still stay small: the higher the better
  Recipe recipe;
  Netlist netlist;
};

// These throw std::runtime_error, naming the fault.
uint32_t parse_number(const std::string& text, const char* what, uint32_t least, uint32_t most);
uint32_t parse_seed(const std::string& text);
uint32_t parse_effort(const std::string& text);
int parse_gate_set(const std::string& name);
int parse_box(const std::string& text);
Recipe parse_recipe(const std::string& text);
std::vector<Record> read_records(std::istream& in);

const char* gate_set_name(int arity);
std::ostream& operator<<(std::ostream& out, const Recipe& recipe);
std::ostream& operator<<(std::ostream& out, const Record& record);

}  // namespace sbox_search
