// Searches for small DES S-box circuits. Each command is a filter on records: see docs/circuits.md.
#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>
#include <map>

#include "scripts/sbox_search/header.h"
#include "scripts/sbox_search/walk.h"

namespace sbox_search {
namespace {

using Records = std::vector<Record>;

constexpr uint32_t kMostRecords = 100000;
constexpr const char* kUsage = R"(usage: sbox_search COMMAND
  start lut3|gate2 BOX SEED COUNT   print COUNT unoptimised circuits, from SEED up
  walk SEED EFFORT COPIES THREADS   take COPIES walks of EFFORT thousand steps from each record
  keep COUNT                        print the best COUNT records of each gate set and box
  replay lut3|gate2 BOX RECIPE      find a record's circuit again from its seeds and efforts
  header lut3|gate2                 print the C++ header for the best record of each box
walk, keep and header read records from standard input.
)";

uint32_t parse_count(const std::string& text) {
  return parse_number(text, "a count", 1, kMostRecords);
}

void print(const Records& records) {
  for (const Record& record : records) {
    std::cout << record << '\n';
  }
}

Records start(int arity, int box, uint32_t seed, uint32_t count) {
  Records records;
  for (uint32_t i = 0; i < count; ++i) {
    records.push_back(follow_recipe(arity, box, {seed + i, {}}));
  }
  return records;
}

// A walk's seed follows from its place in the output, whichever thread takes it.
Records walk_all(const Records& parents, Walk first, uint32_t copies, uint32_t threads) {
  Records results(parents.size() * copies);
  std::atomic<uint32_t> next = 0;
  const auto work = [&] {
    for (uint32_t i = next++; i < results.size(); i = next++) {
      results[i] = take_walk(parents[i / copies], {first.seed + i, first.effort});
    }
  };
  std::vector<std::future<void>> workers(threads);
  std::ranges::generate(workers, [&] { return std::async(std::launch::async, work); });
  for (std::future<void>& worker : workers) {
    worker.get();
  }
  return results;
}

Records keep_best(Records records, uint32_t count) {
  std::ranges::stable_sort(records, {}, [](const Record& record) {
    return std::tuple(-record.netlist.arity, record.box, record.netlist.gates.size(), -record.heat);
  });
  std::map<std::pair<int, int>, uint32_t> seen;
  Records kept;
  for (const Record& record : records) {
    if (seen[{record.netlist.arity, record.box}]++ < count) {
      kept.push_back(record);
    }
  }
  return kept;
}

void print_header(int arity, Records records) {
  std::erase_if(records, [&](const Record& record) { return record.netlist.arity != arity; });
  records = keep_best(records, 1);
  if (records.size() != kBoxes) {
    throw std::runtime_error("a header needs a record for each of the 8 boxes, and the input has " +
                             std::to_string(records.size()));
  }
  write_header(std::cout, records);
}

// Returns false if `args` is no command.
bool run(const std::vector<std::string>& args) {
  const auto is = [&](const char* command, size_t operands) {
    return args.size() == operands + 1 && args[0] == command;
  };
  if (is("start", 4)) {
    print(start(parse_gate_set(args[1]), parse_box(args[2]), parse_seed(args[3]),
                parse_count(args[4])));
  } else if (is("walk", 4)) {
    const Walk first{parse_seed(args[1]), parse_effort(args[2])};
    const uint32_t copies = parse_count(args[3]);
    const uint32_t threads = parse_number(args[4], "threads", 1, 1024);
    print(walk_all(read_records(std::cin), first, copies, threads));
  } else if (is("keep", 1)) {
    const uint32_t count = parse_count(args[1]);
    print(keep_best(read_records(std::cin), count));
  } else if (is("replay", 3)) {
    print({follow_recipe(parse_gate_set(args[1]), parse_box(args[2]), parse_recipe(args[3]))});
  } else if (is("header", 1)) {
    const int arity = parse_gate_set(args[1]);
    print_header(arity, read_records(std::cin));
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace sbox_search

int main(int argc, char** argv) {
  try {
    if (!sbox_search::run({argv + 1, argv + argc})) {
      std::cerr << sbox_search::kUsage;
      return 2;
    }
    if (!std::cout.flush()) {
      throw std::runtime_error("cannot write to standard output");
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "sbox_search: " << error.what() << '\n';
    return 1;
  }
}
