#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace gpucrypt::cli::bench {

struct Spread {
  double median = 0;
  double low = 0;   // the first quartile
  double high = 0;  // the third
  std::size_t samples = 0;
};

// The value that `fraction` of `values` lie under, interpolated. `values` is not empty.
double quantile(std::vector<double> values, double fraction);
Spread spread_of(const std::vector<double>& values);

struct Moments {
  std::size_t count = 0;
  double mean = 0;
  double variance = 0;
};

Moments moments_of(std::span<const double> values);
// Welch's t for the difference between two means. Each side needs two values or more.
double welch_t(const Moments& first, const Moments& second);

}  // namespace gpucrypt::cli::bench
