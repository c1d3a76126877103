#!/usr/bin/env python3
"""Times the gpucrypt command on files in memory, beside stock `openssl enc` in the same run.

Times are wall-clock medians for whole processes, with start-up and transfers. Outputs are checked
against stock's. The result is a Markdown table.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
CORES = len(os.sched_getaffinity(0))
# The input repeats after a prime number of blocks. A misplaced piece shows, and stock 3DES, which
# would need minutes for the whole, gives the expected output from two periods.
PERIOD = 16 * 262_147
REKEY_FILE_SIZE = 4 * MIB

Command = Sequence[str | Path]


@dataclass
class Setup:
    gpucrypt: Path
    folder: Path
    size: int
    repeats: int

    @property
    def input(self) -> Path:
        return self.folder / "input"

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def environment(self) -> dict[str, str]:
        return {**os.environ, "GPUCRYPT_STATS": str(self.folder / "stats")}

    def gpu_share(self) -> str:
        """Of the last run."""
        stats = json.loads((self.folder / "stats").read_text().splitlines()[-1])
        return f"{stats['gpu_bytes'] / (stats['gpu_bytes'] + stats['cpu_bytes']):.0%}"


def run(command: Command, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
    return subprocess.run(command, env=env, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def remove(path: Path) -> None:
    if path.is_dir():
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(Path.unlink, path.iterdir()))
    else:
        path.unlink(missing_ok=True)


def timed(action: Callable[[], object], output: Path, repeats: int = 1) -> list[float]:
    times = []
    for _ in range(repeats):
        remove(output)
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return times


def rate(size: int, times: list[float]) -> str:
    spread = f" ({size / max(times) / 1e9:.2f} to {size / min(times) / 1e9:.2f})"
    return f"{size / statistics.median(times) / 1e9:.3g} GB/s" + (spread if times[1:] else "")


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def check(path: Path, size: int, expected: Callable[[int], bytes]) -> None:
    """Compares a file, period by period, with what `expected` gives for each offset."""
    with path.open("rb") as file, ThreadPoolExecutor(CORES) as pool:

        def matches(offset: int) -> bool:
            return os.pread(file.fileno(), PERIOD, offset) == expected(offset)[: size - offset]

        if path.stat().st_size != size or not all(pool.map(matches, range(0, size, PERIOD))):
            raise SystemExit(f"{path} is not what stock OpenSSL gives")


def flags(cipher: str, direction: str) -> list[str]:
    key_size = 24 if cipher.startswith("des") else int(cipher.split("-")[1]) // 8
    iv = [] if cipher.endswith("ecb") else ["-iv", "f0" * (8 if cipher.startswith("des") else 16)]
    return ["enc", direction, f"-{cipher}", "-nopad", "-K", bytes(range(key_size)).hex(), *iv]


def time_ours(setup: Setup, words: list[str]) -> list[float]:
    command: Command = [setup.gpucrypt, *words, "-in", setup.input, "-out", setup.output]
    return timed(partial(run, command, setup.environment()), setup.output, setup.repeats)


def measure_des(setup: Setup, period: bytes, cipher: str, direction: str) -> None:
    words = flags(cipher, direction)
    sample, reference = setup.folder / "sample", setup.folder / "reference"
    sample.write_bytes(period * 2)
    stock = timed(partial(run, ["openssl", *words, "-in", sample, "-out", reference]), reference)
    both = reference.read_bytes()
    first, later = both[:PERIOD], both[PERIOD:]
    ours = time_ours(setup, words)
    check(setup.output, setup.size, lambda offset: later if offset else first)
    ratio = setup.size / statistics.median(ours) / (2 * PERIOD / stock[0])
    stock_rate = rate(2 * PERIOD, stock) + " on 8 MiB"
    row(
        f"{cipher} {direction}",
        rate(setup.size, ours),
        stock_rate,
        f"{ratio:.0f}×",
        setup.gpu_share(),
    )


def copy_in_parallel(source: Path, target: Path, threads: int) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:

        def copy_share(share: int) -> None:
            buffer = memoryview(bytearray(MIB))
            for offset in range(share * MIB, source.stat().st_size, threads * MIB):
                count = os.preadv(reader.fileno(), [buffer], offset)
                os.pwrite(writer.fileno(), buffer[:count], offset)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(copy_share, range(threads)))


def measure_copy(setup: Setup) -> float:
    seconds, threads = min(
        (timed(partial(copy_in_parallel, setup.input, setup.output, n), setup.output)[0], n)
        for n in {min(4, CORES), CORES}
    )
    row(f"file copy: pread and pwrite, {threads} threads", "", rate(setup.size, [seconds]), "", "")
    return seconds


def measure_aes(setup: Setup, copy_seconds: float, cipher: str, direction: str) -> None:
    words = flags(cipher, direction)
    reference = setup.folder / "reference"
    command: Command = ["openssl", *words, "-in", setup.input, "-out", reference]
    remove(setup.output)
    stock = timed(partial(run, command), reference)
    ours = time_ours(setup, words)
    with reference.open("rb") as file:
        check(setup.output, setup.size, partial(os.pread, file.fileno(), PERIOD))
    remove(reference)
    seconds = statistics.median(ours)
    ratio = f"{stock[0] / seconds:.1f}×; {copy_seconds / seconds:.0%} of the copy"
    row(
        f"{cipher} {direction}",
        rate(setup.size, ours),
        rate(setup.size, stock),
        ratio,
        setup.gpu_share(),
    )


def measure_rekey(setup: Setup, period: bytes) -> None:
    """Stock gets a sample of the files: a whole number for each of its jobs."""
    count = setup.size * 1000 // (4 * GIB)
    old, new, plain = setup.folder / "old", setup.folder / "new", period[:REKEY_FILE_SIZE]
    old_flags = ["-des3", "-pbkdf2", "-pass", "pass:old"]
    new_flags = ["-aes-256-cbc", "-pbkdf2", "-pass", "pass:new"]
    old.mkdir()
    encrypted = run(["openssl", "enc", *old_flags], stdin=plain)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda i: (old / str(i)).write_bytes(encrypted), range(count)))
    new.mkdir()

    sample = min(count, 8 * CORES)
    pipe = (
        f'openssl enc -d {" ".join(old_flags)} -in "$0/$2" | '
        f'openssl enc {" ".join(new_flags)} -out "$1/$2"'
    )
    xargs: Command = ["xargs", "-n1", f"-P{CORES}", "sh", "-c", pipe, old, new]
    stock = timed(partial(run, xargs, stdin=" ".join(map(str, range(sample))).encode()), new)
    command: Command = [
        setup.gpucrypt,
        "rekey",
        "--from",
        *old_flags,
        "--to",
        *new_flags,
        "-o",
        new,
        old,
    ]
    ours = timed(partial(run, command, setup.environment()), new, setup.repeats)

    def reads_back(i: int) -> bool:
        return run(["openssl", "enc", "-d", *new_flags, "-in", new / str(i)]) == plain

    with ThreadPoolExecutor(CORES) as pool:
        if not all(pool.map(reads_back, range(count))):
            raise SystemExit("stock OpenSSL can't read what rekey wrote")
    ratio = count / statistics.median(ours) / (sample / stock[0])
    stock_rate = rate(sample * REKEY_FILE_SIZE, stock) + f" on {sample} files, xargs -P{CORES}"
    work = f"rekey, {count} files of 4 MiB, 3DES to AES"
    row(work, rate(count * REKEY_FILE_SIZE, ours), stock_rate, f"{ratio:.1f}×", setup.gpu_share())


def measure_small_file(setup: Setup, period: bytes) -> None:
    small = setup.folder / "small"
    small.write_bytes(period[:1024])
    words: Command = [*flags("aes-256-ctr", "-e"), "-in", small, "-out", setup.output]
    ours: list[float] = []
    stock: list[float] = []
    for _ in range(50):
        stock += timed(partial(run, ["openssl", *words]), setup.output)
        expected = setup.output.read_bytes()
        ours += timed(partial(run, [setup.gpucrypt, *words], setup.environment()), setup.output)
        if setup.output.read_bytes() != expected:
            raise SystemExit("the small file is not what stock OpenSSL gives")
    ours_ms, stock_ms = (1000 * statistics.median(times) for times in (ours, stock))
    difference = f"{ours_ms - stock_ms:+.1f} ms"
    row("a 1 KiB file", f"{ours_ms:.1f} ms", f"{stock_ms:.1f} ms", difference, setup.gpu_share())


def measure_stream(setup: Setup, period: bytes, size: int) -> None:
    """3DES from pipe to pipe. The length and the last period are checked."""
    periods = size // PERIOD
    words = flags("des-ede3-ecb", "-e")
    sample = setup.folder / "sample"
    sample.write_bytes(period)
    expected = run(["openssl", *words], stdin=period)
    start = time.perf_counter()
    child = subprocess.Popen(
        [setup.gpucrypt, *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=setup.environment(),
    )
    peak_kib = []

    def feed() -> None:
        assert child.stdin
        with child.stdin, sample.open("rb") as source:
            sent = 0
            while sent < periods * PERIOD:
                sent += os.sendfile(child.stdin.fileno(), source.fileno(), sent % PERIOD, PERIOD)
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak_kib.append(int(status.split("VmHWM:")[1].split()[0]))

    threading.Thread(target=feed).start()
    assert child.stdout
    with open(os.devnull, "wb") as nowhere:
        left = (periods - 1) * PERIOD
        while left and (
            count := os.splice(child.stdout.fileno(), nowhere.fileno(), min(left, GIB))
        ):
            left -= count
    if child.stdout.read() != expected or child.wait() != 0:
        raise SystemExit("the stream is not what stock OpenSSL gives")
    speed = rate(size, [time.perf_counter() - start])
    work = f"des-ede3-ecb, {size / GIB:g} GiB through pipes"
    row(work, f"{peak_kib[0] / 1024:.0f} MiB at peak; {speed}", "", "", setup.gpu_share())


def measure_all(setup: Setup, parts: list[str]) -> None:
    period = random.Random(1).randbytes(PERIOD)
    with setup.input.open("wb") as file:
        for offset in range(0, setup.size, PERIOD):
            file.write(period[: setup.size - offset])
    row("Work", "gpucrypt", "Stock", "Ratio", "Bytes on the GPU")
    row(*["---"] * 5)
    if "aes" in parts:
        copy_seconds = measure_copy(setup)
        measure_aes(setup, copy_seconds, "aes-256-ctr", "-e")
        measure_aes(setup, copy_seconds, "aes-128-cbc", "-d")
    if "des" in parts:
        measure_des(setup, period, "des-ede3-ecb", "-e")
        measure_des(setup, period, "des-ede3-ecb", "-d")
        measure_des(setup, period, "des-ede3-cbc", "-d")
    remove(setup.input)
    remove(setup.output)
    if "rekey" in parts:
        measure_rekey(setup, period)
    if "small" in parts:
        measure_small_file(setup, period)
    if "memory" in parts:
        measure_stream(setup, period, setup.size)
        measure_stream(setup, period, 10 * setup.size)


def main() -> None:
    parts = ["aes", "des", "rekey", "small", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=Path("build/gpucrypt"))
    parser.add_argument("--folder", type=Path, default=Path("/dev/shm"), help="for scratch files")
    parser.add_argument("--mib", type=int, default=4096, help="the file's size")
    parser.add_argument("--repeats", type=int, default=3, help="of gpucrypt's runs on large files")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()

    size = min(args.mib, shutil.disk_usage(args.folder).free // MIB * 10 // 32) * MIB
    if size < 16 * MIB:
        parser.error("give at least 16 MiB, and a --folder with room for three such files")
    os.environ["OPENSSL_CONF"] = os.devnull
    version = run(["openssl", "version"]).decode().strip()
    print(f"{size // MIB} MiB in {args.folder}, {CORES} cores, {version}\n")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        measure_all(Setup(args.command.resolve(), Path(folder), size, args.repeats), args.only)


if __name__ == "__main__":
    main()
