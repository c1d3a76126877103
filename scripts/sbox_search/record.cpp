#include "scripts/sbox_search/record.h"

#include <charconv>
#include <iterator>
#include <sstream>
#include <stdexcept>

namespace sbox_search {
namespace {

constexpr size_t kLeadingFields = 6;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::vector<std::string> split(const std::string& text, char separator, size_t expected) {
  std::vector<std::string> parts = split(text, separator);
  if (parts.size() != expected) {
    throw std::runtime_error("'" + text + "' must have " + std::to_string(expected) +
                             " parts, joined by '" + separator + "'");
  }
  return parts;
}

void parse_signals(const std::string& text, const Netlist& netlist, int count, uint8_t* signals) {
  for (const std::string& part : split(text, ',', count)) {
    *signals++ = uint8_t(parse_number(part, "a signal", 0, kInputs + netlist.gates.size() - 1));
  }
}

Gate parse_gate(const std::string& text, const Netlist& netlist) {
  const std::vector<std::string> parts = split(text, ':', 2);
  Gate gate{};
  gate.table = uint8_t(parse_number(parts[0], "a table", 0, (1 << (1 << netlist.arity)) - 1));
  parse_signals(parts[1], netlist, netlist.arity, gate.in.data());
  return gate;
}

Record parse_record(const std::vector<std::string>& fields) {
  if (fields.size() < kLeadingFields) {
    throw std::runtime_error("too few fields");
  }
  Record record;
  Netlist& netlist = record.netlist;
  netlist.arity = parse_gate_set(fields[0]);
  record.box = parse_box(fields[1]);
  const size_t gates = parse_number(fields[2], "the gate count", 1, max_gates(netlist.arity));
  record.heat = int(parse_number(fields[3], "the heat", 0, 1000));
  record.recipe = parse_recipe(fields[4]);
  if (fields.size() != kLeadingFields + gates) {
    throw std::runtime_error("the gate count is wrong");
  }
  for (size_t i = 0; i < gates; ++i) {
    netlist.gates.push_back(parse_gate(fields[kLeadingFields + i], netlist));
  }
  parse_signals(fields[5], netlist, kOutputs, netlist.outputs.data());
  if (!netlist.computes(record.box)) {
    throw std::runtime_error("the circuit does not compute S" + fields[1]);
  }
  return record;
}

void print_signals(std::ostream& out, const uint8_t* signals, int count) {
  for (int i = 0; i < count; ++i) {
    out << (i == 0 ? "" : ",") << int{signals[i]};
  }
}

}  // namespace

uint32_t parse_number(const std::string& text, const char* what, uint32_t least, uint32_t most) {
  uint32_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end || value < least || value > most) {
    throw std::runtime_error(std::string(what) + " must be from " + std::to_string(least) + " to " +
                             std::to_string(most) + ", not '" + text + "'");
  }
  return value;
}

uint32_t parse_seed(const std::string& text) { return parse_number(text, "a seed", 0, UINT32_MAX); }

uint32_t parse_effort(const std::string& text) {
  return parse_number(text, "an effort", 1, UINT32_MAX);
}

int parse_box(const std::string& text) { return int(parse_number(text, "the box", 1, kBoxes)) - 1; }

int parse_gate_set(const std::string& name) {
  for (const int arity : {2, 3}) {
    if (name == gate_set_name(arity)) {
      return arity;
    }
  }
  throw std::runtime_error("the gate set must be lut3 or gate2, not '" + name + "'");
}

Recipe parse_recipe(const std::string& text) {
  const std::vector<std::string> steps = split(text, ',');
  Recipe recipe{parse_seed(steps[0]), {}};
  for (size_t i = 1; i < steps.size(); ++i) {
    const std::vector<std::string> parts = split(steps[i], ':', 2);
    recipe.walks.push_back({parse_seed(parts[0]), parse_effort(parts[1])});
  }
  return recipe;
}

std::vector<Record> read_records(std::istream& in) {
  std::vector<Record> records;
  std::string line;
  for (int number = 1; std::getline(in, line); ++number) {
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.empty() || fields[0].starts_with('#')) {
      continue;
    }
    try {
      records.push_back(parse_record(fields));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("line " + std::to_string(number) + ": " + error.what());
    }
  }
  return records;
}

const char* gate_set_name(int arity) { return arity == 3 ? "lut3" : "gate2"; }

std::ostream& operator<<(std::ostream& out, const Recipe& recipe) {
  out << recipe.start_seed;
  for (const Walk& walk : recipe.walks) {
    out << ',' << walk.seed << ':' << walk.effort;
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const Record& record) {
  const Netlist& netlist = record.netlist;
  out << gate_set_name(netlist.arity) << ' ' << record.box + 1 << ' ' << netlist.gates.size() << ' '
      << record.heat << ' ' << record.recipe << ' ';
  print_signals(out, netlist.outputs.data(), kOutputs);
  for (const Gate& gate : netlist.gates) {
    out << ' ' << int{gate.table} << ':';
    print_signals(out, gate.in.data(), netlist.arity);
  }
  return out;
}

}  // namespace sbox_search
