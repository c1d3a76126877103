"""The real `openssl speed`, on one core. It keeps no output to check."""

import functools
import signal
import subprocess
import time
from collections.abc import Mapping

from bench.commands import STOCK, Counters
from bench.data import KIB, size_text
from bench.harness import Session
from support import paths

SAMPLE_SECONDS = 0.05
# For a CPU with VAES, against OpenSSL 3.0.
TARGETS = {KIB: 1.6, 16 * KIB: 1.9}
WORK = ("aes-128-ecb", "aes-128-ctr", "aes-256-ctr", "aes-128-cbc -decrypt", "aes-256-cbc -decrypt")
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


def measure(session: Session) -> None:
    counters = Counters(session.folder)
    for work in WORK:
        words = ["-evp", *work.split()]
        for size, target in TARGETS.items():
            session.compare(
                f"openssl speed -evp {work}, {size_text(size)}",
                {
                    "gpucrypt": functools.partial(
                        speed, [*PREFER_US, *words], size, counters.environment
                    ),
                    "stock": functools.partial(speed, words, size, STOCK),
                },
                targets={"stock": target},
                finish=counters.gpu_share,
            )
