#include <algorithm>
#include <array>
#include <limits>

#include "cli/bench/measure/clock.h"
#include "cli/bench/report/text.h"
#include "cli/bench/suites/suite.h"

namespace gpucrypt::cli::bench {
namespace {

constexpr Effort kFirstLook{.seconds = 0.009};
// Each further look: how many times longer than the first it takes, and in how many samples.
constexpr std::array<std::pair<double, std::size_t>, 2> kFurtherLooks{{{6, 21}, {30, 61}}};
// All the further looks together may take as long as this many first ones: 20 s by default.
constexpr double kFurtherBudget = 2200;
constexpr std::size_t kWorstShown = 12;
constexpr std::size_t kTinyUpdate = 16;
constexpr std::size_t kPaddedMessage = kKiB + 16;

struct Floor {
  const char* name;
  double ratio;
};

constexpr std::array<Floor, 4> kFloors{{{"updates", 0.95},
                                        {"16-byte updates", 0.8},
                                        {"new contexts", 0.7},
                                        {"padded messages", 0.95}}};

const Floor& floor_of(const Workload& work) {
  if (work.call == Call::kNewContext) {
    return kFloors[2];
  }
  if (work.call == Call::kPaddedMessage) {
    return kFloors[3];
  }
  return work.size == kTinyUpdate ? kFloors[1] : kFloors[0];
}

double ratio_of(const Row* row) {
  return row->figures.back().ratio.value_or(std::numeric_limits<double>::infinity());
}

bool is_under(const Row* row) { return ratio_of(row) < floor_of(row->work).ratio; }

template <typename Wanted>
std::vector<Row*> worst_first(Suite& suite, const Wanted& wanted) {
  std::vector<Row*> rows;
  for (Row& row : suite.section().rows) {
    if (row.figures.back().ratio && wanted(&row)) {
      rows.push_back(&row);
    }
  }
  std::ranges::sort(rows, {}, [](Row* row) { return ratio_of(row) / floor_of(row->work).ratio; });
  return rows;
}

void run_cipher(Suite& suite, const CipherSpec& cipher, Direction direction) {
  const Settings& settings = suite.settings();
  const std::vector<std::size_t> usual_sizes{kTinyUpdate, kKiB, 4 * kKiB, 16 * kKiB, 128 * kKiB,
                                             512 * kKiB,  kMiB, 8 * kMiB, 256 * kMiB};
  for (const std::size_t size : chosen_or(settings.sizes, usual_sizes)) {
    for (const std::size_t callers : chosen_or(settings.callers, {1, usable_cores()})) {
      suite.run({.cipher = &cipher, .direction = direction, .size = size, .callers = callers},
                {"stock", "auto"}, kFirstLook);
    }
  }
  if ((cipher.mode == Mode::kEcb || cipher.mode == Mode::kCbc) &&
      settings.max_size >= kPaddedMessage) {
    suite.run({.cipher = &cipher,
               .direction = direction,
               .size = kPaddedMessage,
               .call = Call::kPaddedMessage},
              {"stock", "auto"}, kFirstLook);
  }
}

void look_again(Suite& suite) {
  const double first = suite.seconds(kFirstLook.seconds);
  const double deadline = wall_seconds() + first * kFurtherBudget;
  for (const auto& [factor, samples] : kFurtherLooks) {
    for (Row* row : worst_first(suite, is_under)) {
      if (wall_seconds() > deadline) {
        return;
      }
      Row again = measure(suite.lab(), row->work, suite.contenders(row->work, {"stock", "auto"}),
                          {.seconds = first * factor, .most_samples = samples, .least_samples = 5});
      again.note = "again, " + fixed(factor, 0) + "×";
      suite.replace(*row, std::move(again));
    }
  }
}

void summarise(Suite& suite, const Floor& floor) {
  const auto rows = worst_first(suite, [&](Row* row) { return &floor_of(row->work) == &floor; });
  if (rows.empty()) {
    return;
  }
  const auto under = static_cast<std::size_t>(std::ranges::count_if(rows, is_under));
  std::string text = std::to_string(under) + " of " + std::to_string(rows.size()) + " under " +
                     fixed(floor.ratio, 2) + "× stock. The worst:";
  const std::size_t shown = std::min(std::clamp<std::size_t>(under, 3, kWorstShown), rows.size());
  for (const Row* row : std::span(rows).first(shown)) {
    text += "\n  " + rounded(ratio_of(row)) + "×  " + row_title(*row);
  }
  suite.add({.name = floor.name,
             .text = text,
             .values = {{"floor", floor.ratio},
                        {"rows", static_cast<double>(rows.size())},
                        {"under", static_cast<double>(under)},
                        {"worst", ratio_of(rows.front())}}});
}

}  // namespace

void run_floor(Suite& suite) {
  suite.begin(Layout::kList,
              "auto against stock with as many threads, in ordinary memory. The floors are 0.95× "
              "for updates and padded messages, 0.8× for 16-byte updates and 0.7× for creating, "
              "keying and freeing a context. The first look at each row is brief, so some come out "
              "low by chance. Those under their floor are measured again, worst first and while "
              "time lasts: 6 times as long, then 30 times if still under. Such rows are marked "
              "\"again\", and the last measurement stands, better or worse.");
  for (const CipherSpec& cipher : all_ciphers()) {
    run_cipher(suite, cipher, Direction::kEncrypt);
    run_cipher(suite, cipher, Direction::kDecrypt);
  }
  for (const CipherSpec& cipher : all_ciphers()) {
    for (const std::size_t callers : chosen_or(suite.settings().callers, {1, usable_cores()})) {
      suite.run({.cipher = &cipher, .call = Call::kNewContext, .callers = callers},
                {"stock", "auto"}, kFirstLook);
    }
  }
  look_again(suite);
  for (const Floor& floor : kFloors) {
    summarise(suite, floor);
  }
}

}  // namespace gpucrypt::cli::bench
