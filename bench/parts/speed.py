"""The `openssl` command with and without the provider, on one core: `speed`, and `enc -des3`."""

import functools
import signal
import subprocess
import time
from collections.abc import Mapping

from bench import commands, data
from bench.commands import STOCK, Command, Counters
from bench.data import KIB, MIB, size_text
from bench.harness import Session, WrongOutput
from bench.parts.enc import enc_words
from support import paths

SAMPLE_SECONDS = 0.05
# For a CPU with VAES, against OpenSSL 3.0.
TARGETS = {KIB: 1.6, 16 * KIB: 1.9}
WORK = ("aes-128-ecb -e", "aes-128-ctr -e", "aes-256-ctr -e", "aes-128-cbc -d", "aes-256-cbc -d")
PREFER_US = ("-provider", "gpucrypt", "-provider", "default", "-propquery", "?provider=gpucrypt")


def speed(words: list[str], size: int, env: Mapping[str, str]) -> float:
    """Its shortest run is a second, and its clock ticks in hundredths.

    So its alarm is rung early, and the time is taken between the lines that it prints at the start
    and at the end.
    """
    command = [str(paths.OPENSSL), "speed", "-mr", "-bytes", str(size), *words]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr
        started, line = 0.0, ""
        for line in child.stderr:
            if line.startswith("+DT:"):
                started = time.perf_counter()
                time.sleep(SAMPLE_SECONDS)
                child.send_signal(signal.SIGALRM)
            elif line.startswith("+R:"):
                rate = int(line.split(":")[1]) * size / (time.perf_counter() - started)
                child.stderr.read()
                return rate
    raise RuntimeError(f"openssl speed failed: {line}")


def check_updates(work: str, size: int, counters: Counters) -> float:
    """`speed` keeps no output, so `enc` does the same work with the same provider and buffer."""
    share = counters.gpu_share()
    command: Command = [paths.OPENSSL, *enc_words(work), "-bufsize", str(size)]
    plain = data.period()[: 4 * size]
    ours = commands.run([*command, *PREFER_US], counters.environment, plain)
    counters.gpu_share()
    if ours != commands.run(command, STOCK, plain):
        raise WrongOutput(f"openssl enc -{work}")
    return share


def compare_speed(session: Session, work: str, size: int) -> None:
    counters = Counters(session.folder)
    words = ["-evp", *work.replace(" -e", "").replace(" -d", " -decrypt").split()]
    session.compare(
        f"openssl speed {' '.join(words)}, {size_text(size)}",
        {
            "gpucrypt": functools.partial(speed, [*PREFER_US, *words], size, counters.environment),
            "stock": functools.partial(speed, words, size, STOCK),
        },
        targets={"stock": TARGETS[size]},
        finish=functools.partial(check_updates, work, size, counters),
    )


def compare_des3(session: Session, direction: str) -> None:
    title = f"openssl enc {direction} -des3"
    size, counters = session.size(8 * MIB), Counters(session.folder)
    source = data.write_file(session.folder / "input", size)
    ours, stocks = session.folder / "ours", session.folder / "stock"
    command: Command = [paths.OPENSSL, *enc_words(f"des3 {direction}"), "-in", source, "-out"]

    def finish() -> float:
        if ours.read_bytes() != stocks.read_bytes():
            raise WrongOutput(title)
        return counters.gpu_share()

    preferring: Command = [*command, ours, *PREFER_US]
    session.compare(
        f"{title}, {size_text(size)}",
        {
            "gpucrypt": commands.sampler(preferring, ours, size, counters.environment),
            "stock": commands.sampler([*command, stocks], stocks, size, STOCK),
        },
        targets={"stock": 1.5} if direction == "-e" else None,
        finish=finish,
    )


def measure(session: Session) -> None:
    for work in WORK:
        for size in TARGETS:
            compare_speed(session, work, size)
    for direction in ("-e", "-d"):
        compare_des3(session, direction)
