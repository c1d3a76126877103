"""Ratios, how well they are known, and verdicts. The same as in native/measure/statistics.cpp."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# With fewer values, even the least and the greatest don't give 95% confidence.
LEAST_ROUNDS = 6


class Interval(NamedTuple):
    """A median, and the range that holds the true median with 95% confidence or more."""

    median: float
    low: float
    high: float
    rounds: int

    @property
    def uncertainty(self) -> float:
        return (self.high - self.low) / 2 / self.median

    def verdict(self, target: float) -> str:
        if self.rounds < LEAST_ROUNDS or self.low < target <= self.high:
            return "undecided"
        return "pass" if self.low >= target else "fail"


def median_interval(values: Sequence[float]) -> Interval:
    """The number of values under the true median is binomial, whatever their distribution."""
    ordered, count, dropped = sorted(values), len(values), 0
    while sum(math.comb(count, under) for under in range(dropped + 2)) / 2**count <= 0.025:
        dropped += 1
    return Interval(statistics.median(ordered), ordered[dropped], ordered[-1 - dropped], count)


def ratio_interval(rates: Sequence[float], baseline: Sequence[float]) -> Interval:
    """Of the ratios within each round, in which a disturbance tends to cancel."""
    return median_interval([ours / other for ours, other in zip(rates, baseline, strict=True)])
