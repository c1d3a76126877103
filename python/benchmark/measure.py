"""Test data, timing and reporting."""

import functools
import random
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import gpucrypt

KEY = bytes(range(32))
MIB = 1 << 20
PIECE = 4 * MIB

_PERIOD = 1_000_003  # a prime, so that a misplaced segment shows

Timed: TypeAlias = Callable[[], float]


@functools.cache
def _cycle() -> bytes:
    return random.Random(0).randbytes(_PERIOD) * (PIECE // _PERIOD + 2)


def pieces(size: int) -> Iterator[memoryview]:
    for offset in range(0, size, PIECE):
        start = offset % _PERIOD
        yield memoryview(_cycle())[start : start + min(PIECE, size - offset)]


def check_piece(data: bytes | bytearray | memoryview, offset: int) -> None:
    if not _cycle().startswith(data, offset % _PERIOD):
        raise SystemExit(f"wrong output near byte {offset}")


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def interleave(contenders: Mapping[str, Timed], repeats: int) -> dict[str, list[float]]:
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(repeats + 1)]
    return {name: [times[name] for times in rounds[1:]] for name in contenders}


def report(title: str, size: int, times: Mapping[str, list[float]]) -> None:
    """Ours comes first, and each later row is a baseline."""
    print(f"\n{title}, {size / MIB:.0f} MiB")
    ours = statistics.median(next(iter(times.values())))
    for index, (name, samples) in enumerate(times.items()):
        median = statistics.median(samples)
        rate, low, high = (size / each / 1e9 for each in (median, max(samples), min(samples)))
        ratio = f"   ours is {median / ours:.2f}x" if index else ""
        print(f"  {name:44} {rate:7.2f} GB/s ({low:.2f}-{high:.2f}){ratio}", flush=True)


def report_share(before: Mapping[str, int], after: Mapping[str, int]) -> None:
    gpu, cpu = (after[name] - before[name] for name in ("gpu_bytes", "cpu_bytes"))
    print(f"  the GPU took {gpu / (gpu + cpu):.1%} of gpucrypt's bytes", flush=True)


def has_gpu(what: str) -> bool:
    provider = gpucrypt.default_provider()
    if not provider.devices():
        print(f"\nSkipped {what}: {provider.gpu_state().reason}")
    return bool(provider.devices())
