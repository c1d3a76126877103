#include "cli/bench/measure/results.h"

#include <algorithm>

namespace gpucrypt::cli::bench {

const Figure* Row::find(const std::string& contender) const {
  const auto found = std::ranges::find(figures, contender, &Figure::contender);
  return found != figures.end() && found->error.empty() ? &*found : nullptr;
}

void Row::set_ratios() {
  for (std::size_t index = 1; index < figures.size(); ++index) {
    if (figures.front().error.empty() && figures[index].error.empty()) {
      figures[index].ratio = figures[index].rate.median / figures.front().rate.median;
    }
  }
}

std::size_t Results::failures() const {
  std::ptrdiff_t count = 0;
  for (const Section& section : sections) {
    count += std::ranges::count_if(section.findings, &Finding::failed);
    for (const Row& row : section.rows) {
      count += std::ranges::count_if(row.figures, [](const Figure& f) { return !f.error.empty(); });
    }
  }
  return static_cast<std::size_t>(count);
}

}  // namespace gpucrypt::cli::bench
