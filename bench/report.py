"""The results. Each is shown on standard error as it comes, and the whole report at the end."""

import dataclasses
import json
import math
import os
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

from bench.intervals import LEAST_ROUNDS, Interval, ratio_interval

NOISY_UNCERTAINTY = 0.1
COLUMNS = ("Work", "gpucrypt", "On the GPU", "Baseline", "Ratio", "Rounds", "Target")


class Comparison(NamedTuple):
    baseline: str
    ratio: Interval
    target: float | None

    @property
    def verdict(self) -> str | None:
        return None if self.target is None else self.ratio.verdict(self.target)


@dataclasses.dataclass
class Row:
    title: str
    unit: str
    rates: dict[str, list[float]]
    """For each contender, one from each round. gpucrypt is the first."""
    targets: dict[str, float]
    gpu_share: float | None

    def comparisons(self) -> list[Comparison]:
        ours, *others = self.rates
        return [
            Comparison(
                name, ratio_interval(self.rates[ours], self.rates[name]), self.targets.get(name)
            )
            for name in others
        ]

    def rate_text(self, contender: str) -> str:
        rate = statistics.median(self.rates[contender])
        if self.unit == "B/s":
            return f"{rounded(rate / 1e9)} GB/s"
        return f"{rounded(rate)} {self.unit}"

    def table_lines(self) -> Iterator[str]:
        share = "" if self.gpu_share is None else f"{self.gpu_share:.0%}"
        ours = [self.title, self.rate_text(next(iter(self.rates))), share]
        for each in self.comparisons():
            baseline = f"{each.baseline}: {self.rate_text(each.baseline)}"
            target = "" if each.target is None else f"{each.target:g}×: {each.verdict}"
            yield table_line(
                *ours, baseline, interval_text(each.ratio), str(each.ratio.rounds), target
            )
            ours = [""] * len(ours)


def rounded(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def interval_text(ratio: Interval) -> str:
    return f"{rounded(ratio.median)}× ({rounded(ratio.low)} to {rounded(ratio.high)})"


def table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


class Report:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.notes: list[str] = []
        self.skipped: list[str] = []
        self.failures: list[str] = []

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print(*row.table_lines(), sep="\n", file=sys.stderr)

    def note(self, text: str) -> None:
        """A result that isn't a speed."""
        self.notes.append(text)
        print(text, file=sys.stderr)

    def skip(self, reason: str) -> None:
        self.skipped.append(reason)

    def fail(self, reason: str) -> None:
        self.failures.append(reason)

    def count(self, verdict: str) -> int:
        return sum(each.verdict == verdict for _, each in self._comparisons())

    def is_noisy(self) -> bool:
        ratios = [each.ratio for _, each in self._comparisons()]
        return 3 * sum(ratio.uncertainty > NOISY_UNCERTAINTY for ratio in ratios) > len(ratios)

    def conclusion(self) -> list[str]:
        lines = [f"FAILED {reason}" for reason in self.failures]
        if self.is_noisy():
            lines.append(
                "This run was too noisy to trust: over a third of its ratios are uncertain by more"
                " than 10%. Stop other programs, or give a longer --time."
            )
        found = sorted(self._comparisons(), key=lambda pair: pair[1].ratio.median)
        texts = [
            (f"{interval_text(each.ratio)} {each.baseline}, for {row.title}", each)
            for row, each in found
        ]
        if any(each.ratio.rounds < LEAST_ROUNDS for _, each in found):
            lines.append(f"Under {LEAST_ROUNDS} rounds, a ratio has a range, and no verdict.")
        if texts:
            lines.append(f"The best ratio is {texts[-1][0]}. The worst is {texts[0][0]}.")
        if any(each.verdict for _, each in found):
            counts = (f"{self.count(each)} {each}" for each in ("pass", "fail", "undecided"))
            lines.append(f"Targets: {', '.join(counts)}.")
        lines += [
            f"Under its target of {each.target:g}×: {text}."
            for text, each in texts
            if each.verdict == "fail"
        ]
        return lines or ["No speed was compared."]

    def markdown(self) -> str:
        blocks = ["# gpucrypt in whole programs", *self.conclusion()]
        if self.rows:
            lines = [line for row in self.rows for line in row.table_lines()]
            header = [table_line(*COLUMNS), table_line(*["---"] * len(COLUMNS))]
            blocks.append("\n".join(header + lines))
            blocks.append(
                f"Wall-clock medians on {len(os.sched_getaffinity(0))} cores. A ratio is the median"
                " over the rounds, with its 95% interval."
            )
        return "\n\n".join(blocks + self.notes + [f"Skipped {each}" for each in self.skipped])

    def json(self) -> str:
        rows = [
            dataclasses.asdict(row)
            | {
                "ratios": {
                    each.baseline: each.ratio._asdict() | {"verdict": each.verdict}
                    for each in row.comparisons()
                }
            }
            for row in self.rows
        ]
        opening = {"conclusion": self.conclusion(), "noisy": self.is_noisy()}
        return json.dumps(opening | vars(self) | {"rows": rows}, indent=2) + "\n"

    def _comparisons(self) -> list[tuple[Row, Comparison]]:
        return [(row, each) for row in self.rows for each in row.comparisons()]
