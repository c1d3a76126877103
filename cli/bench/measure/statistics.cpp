#include "cli/bench/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpucrypt::cli::bench {

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values[below], values[above], position - static_cast<double>(below));
}

Spread spread_of(const std::vector<double>& values) {
  return {.median = quantile(values, 0.5),
          .low = quantile(values, 0.25),
          .high = quantile(values, 0.75),
          .samples = values.size()};
}

Moments moments_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  return {.count = values.size(), .mean = mean, .variance = squares / (count - 1)};
}

double welch_t(const Moments& first, const Moments& second) {
  const double variance = first.variance / static_cast<double>(first.count) +
                          second.variance / static_cast<double>(second.count);
  return (first.mean - second.mean) / std::sqrt(variance);
}

}  // namespace gpucrypt::cli::bench
