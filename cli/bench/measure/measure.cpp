#include "cli/bench/measure/measure.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <vector>

#include "cli/bench/measure/trial.h"

namespace gpucrypt::cli::bench {
namespace {

struct Entry {
  Figure& figure;
  std::unique_ptr<Trial> trial{};
  std::size_t wanted_samples = 0;

  template <typename Action>
  void attempt(const Action& action) {
    try {
      if (figure.error.empty()) {
        action();
      }
    } catch (const std::exception& error) {
      figure.error = error.what();
    }
  }
};

void take_sample(Entry& entry, double seconds) {
  const std::size_t taken = entry.trial->samples();
  if (taken + 1 == entry.wanted_samples) {
    entry.trial->checked_sample(seconds);
  } else if (taken < entry.wanted_samples) {
    entry.trial->sample(seconds);
  }
}

void run_trials(Lab& lab, std::span<const Contender> contenders, const Effort& effort, Row& row) {
  const Stage stage(lab, row.work);
  const double seconds = effort.seconds / static_cast<double>(effort.most_samples + 1);
  std::vector<Entry> entries;
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    Entry& entry = entries.emplace_back(Entry{.figure = row.figures[index]});
    entry.attempt([&] {
      entry.trial = std::make_unique<Trial>(lab, stage, contenders[index]);
      const auto fitting = static_cast<std::size_t>(effort.seconds / entry.trial->warm_up(seconds));
      entry.wanted_samples = std::clamp(fitting, effort.least_samples, effort.most_samples);
    });
  }
  // The order alternates, so that nobody always inherits the same caches and clock speed.
  for (std::size_t round = 0; round < effort.most_samples; ++round) {
    for (std::size_t turn = 0; turn < entries.size(); ++turn) {
      Entry& entry = entries[round % 2 == 0 ? turn : entries.size() - 1 - turn];
      entry.attempt([&] { take_sample(entry, seconds); });
    }
  }
  for (Entry& entry : entries) {
    entry.attempt([&] {
      if (effort.energy) {
        entry.trial->measure_energy();
      }
      entry.figure = entry.trial->figure();
    });
  }
}

}  // namespace

Row measure(Lab& lab, const Workload& work, std::span<const Contender> contenders,
            const Effort& effort) {
  Row row{.work = work};
  for (const Contender& contender : contenders) {
    row.figures.push_back({.contender = contender.name});
  }
  try {
    run_trials(lab, contenders, effort, row);
  } catch (const std::exception& error) {
    for (Figure& figure : row.figures) {
      figure.error = error.what();
    }
  }
  row.set_ratios();
  return row;
}

}  // namespace gpucrypt::cli::bench
