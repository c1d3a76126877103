"""Usage: PYTHONPATH=test python3 -m system.measure [--rounds N]

Times real programs with stock OpenSSL and with the shipped config, turn about, and prints the table
in docs/applications.md. Programs that aren't installed are named and left out.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from support import process
from support.ciphers import KIB, MIB, assert_same, pattern
from support.machine import has_real_gpu
from system import hosts

DEVICE = "best" if has_real_gpu() else "none"  # never the stand-in
STOCK = process.stock_environment()
PAGE_BYTES = 64 * MIB
HANDSHAKES = 30
TLS_ROUNDS_FACTOR = 5  # the expected difference is small, so it takes more rounds to see

LIBRARY_WORK = (  # cipher, direction, bytes in each call, calls
    ("des-ede3-cbc", "decrypt", 4 * MIB, 1),
    ("aes-256-ctr", "encrypt", 32 * MIB, 1),
    ("aes-256-gcm", "encrypt", 32 * MIB, 1),
    ("aes-128-cbc", "encrypt", 4 * MIB, 4),
    ("aes-256-gcm", "encrypt", KIB, 3000),
)

Timer = Callable[[], float]
Times = list[tuple[float, float]]


def alternate(stock: Timer, ours: Timer, rounds: int) -> Times:
    """Pairs of seconds, stock's first. The two sides take turns to run first."""
    times = []
    for index in range(rounds):
        order = (stock, ours) if index % 2 else (ours, stock)
        seconds = {timer: timer() for timer in order}
        times.append((seconds[stock], seconds[ours]))
    return times


def size_text(size: float) -> str:
    unit, name = next(pair for pair in ((MIB, "MiB"), (KIB, "KiB"), (1, "B")) if size >= pair[0])
    return f"{size / unit:.0f} {name}"


def print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(program: str, work: str, amount: float, unit: str, times: Times, stats: Path) -> None:
    lines = process.read_stats(stats)
    stats.write_text("")
    size = hosts.total(lines, "bytes")
    assert size > 0, f"{program} never reached the provider"
    rates = [amount / statistics.median(side) for side in zip(*times, strict=True)]
    low, median, high = statistics.quantiles([stock / ours for stock, ours in times], n=4)
    update = size_text(size / hosts.total(lines, "updates"))
    speeds = [f"{rate:,.0f} {unit}" for rate in rates]
    ratio = f"{median:.2f}\N{MULTIPLICATION SIGN} ({low:.2f} to {high:.2f})"
    gpu_share = f"{sum(line['gpu_bytes'] for line in lines) / size:.0%}"
    print_row([program, work, update, *speeds, ratio, gpu_share])


def time_tls(folder: Path, suite: str, path: str, options: Sequence[str], rounds: int) -> Times:
    """Both the server and the client are on stock, or both are on gpucrypt."""
    options = [*hosts.TLS_SUITES[suite], *options]
    timers = []
    with contextlib.ExitStack() as stack:
        for env in (STOCK, hosts.preferring_us(folder / "stats", device=DEVICE)):
            nginx = stack.enter_context(hosts.Nginx(folder, env, workers=1))
            if path == "page":
                assert_same(nginx.curl(env, path, *options), (folder / path).read_bytes())

            def timer(nginx: hosts.Nginx = nginx, env: dict[str, str] = env) -> float:
                clock = ["--output", "/dev/null", "--write-out", "%{time_total}\n"]
                return sum(map(float, nginx.curl(env, path, *options, *clock).split()))

            timers.append(timer)
        return alternate(timers[0], timers[1], rounds)


def measure_tls(rounds: int) -> None:
    with hosts.site({"page": b"", "small": b"hello\n"}) as folder:
        for suite in hosts.TLS_SUITES:
            size = PAGE_BYTES // 4 if suite.endswith("CBC") else PAGE_BYTES
            (folder / "page").write_bytes(pattern(size))
            times = time_tls(folder, suite, "page", (), rounds)
            work = f"{suite}: download of {size_text(size)}"
            report("nginx to curl", work, size / 1e6, "MB/s", times, folder / "stats")
        for suite in (name for name in hosts.TLS_SUITES if name.endswith("GCM")):
            times = time_tls(folder, suite, f"small?[1-{HANDSHAKES}]", hosts.RECONNECT, rounds)
            work = f"{suite}: full handshakes"
            report("nginx to curl", work, HANDSHAKES, "per s", times, folder / "stats")


def time_program(
    program: hosts.Program, arguments: Sequence[object], stats: Path, rounds: int
) -> Times:
    digests = set()

    def run(env: dict[str, str]) -> float:
        seconds, digest = program.run(env, *arguments)
        digests.add(digest)
        return seconds

    ours = hosts.preferring_us(stats, device=DEVICE)
    times = alternate(lambda: run(STOCK), lambda: run(ours), rounds)
    assert len(digests) == 1, f"{program.name} gave different outputs"
    return times


def installed(*programs: hosts.Program) -> Iterator[hosts.Program]:
    for program in programs:
        if program.is_installed:
            yield program
        else:
            print(f"skipped: {program.name} is not installed", file=sys.stderr)


def measure_libraries(folder: Path, rounds: int) -> None:
    data, stats = folder / "data", folder / "stats"
    for program in installed(hosts.CRYPTOGRAPHY, hosts.PHP):
        for cipher, direction, size, calls in LIBRARY_WORK:
            data.write_bytes(pattern(size))
            times = time_program(program, (cipher, direction, data, calls), stats, rounds)
            work = f"{cipher.upper()}: {direction} {size_text(size)}"
            report(program.name, work, size * calls / 1e6, "MB/s", times, stats)
    for program in installed(hosts.PYARROW):
        data.write_bytes(pattern(32 * MIB))
        times = time_program(program, [data], stats, rounds)
        work = "AES-128-GCM: write and read 32 MiB of Parquet"
        report(program.name, work, 32 * MIB / 1e6, "MB/s", times, stats)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(3, 100), metavar="N")
    parser.add_argument("--only", choices=("tls", "libraries"))
    arguments = parser.parse_args()
    print_row(["Program", "Work", "Mean update", "Stock", "gpucrypt", "Ratio", "On the GPU"])
    print_row(["---"] * 7)
    if not hosts.has_nginx():
        print("skipped: nginx or curl is not installed", file=sys.stderr)
    elif arguments.only != "libraries":
        measure_tls(arguments.rounds * TLS_ROUNDS_FACTOR)
    if arguments.only != "tls":
        with tempfile.TemporaryDirectory() as folder:
            measure_libraries(Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
