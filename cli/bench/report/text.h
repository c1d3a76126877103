// Numbers as the table and the page both spell them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/bench/measure/results.h"

namespace gpucrypt::cli::bench {

std::string fixed(double value, int decimals);
// Three significant digits and no exponent: "0.0203", "45.1", "1204".
std::string rounded(double value);
std::string percent(double fraction);
std::vector<std::string> wrapped(const std::string& prose, std::size_t width);

// A rate in the unit that suits the workload, and that unit's name.
double scaled_rate(const Workload& work, double rate);
const char* rate_unit(const Workload& work);

// Half the interquartile range, against the median: "±3%".
std::string spread_text(const Spread& spread);
// These two are empty for a figure that has no such number.
std::string ratio_text(const Figure& figure);
std::string share_text(const Figure& figure);

std::string row_title(const Row& row);
std::string failure_text(const Row& row, const Figure& figure);
std::string finding_text(const Finding& finding);

}  // namespace gpucrypt::cli::bench
