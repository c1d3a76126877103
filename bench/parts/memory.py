"""The commands' peak memory on a stream, and on one ten times as long.

Each stream is encrypted and decrypted again through pipes. Its length and its end are checked.
"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import commands, data
from bench.commands import STOCK, Command
from bench.data import GIB, PERIOD, size_text
from bench.harness import Session, WrongOutput
from bench.parts.enc import enc_words
from support import paths


def peak_mib(pid: int) -> float:
    """Read while it runs: the figure that wait() gives includes ours from before the exec."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def round_trip(there: Command, back: Command, source: Path, periods: int) -> tuple[float, float]:
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([paths.COMMAND, *there], stdin=pipe, stdout=pipe, env=STOCK) as first,
        subprocess.Popen(
            [paths.COMMAND, *back], stdin=first.stdout, stdout=pipe, env=STOCK
        ) as second,
        ThreadPoolExecutor(1) as feeder,
        open(os.devnull, "wb") as nowhere,
    ):
        assert first.stdout and second.stdout
        first.stdout.close()

        def feed() -> tuple[float, float]:
            assert first.stdin
            with first.stdin, source.open("rb") as file:
                sent = 0
                while sent < periods * PERIOD:
                    sent += os.sendfile(first.stdin.fileno(), file.fileno(), sent % PERIOD, PERIOD)
                return peak_mib(first.pid), peak_mib(second.pid)

        peaks, left = feeder.submit(feed), (periods - 1) * PERIOD
        while left and (
            count := os.splice(second.stdout.fileno(), nowhere.fileno(), min(left, GIB))
        ):
            left -= count
        if second.stdout.read() != data.period() or first.wait() or second.wait():
            raise WrongOutput(f"the stream through {there[0]}")
        return peaks.result()


def measure(session: Session) -> None:
    key, source = session.folder / "key", data.write_file(session.folder / "period", PERIOD)
    commands.run([paths.COMMAND, "keygen", "-o", key])
    pairs: dict[str, tuple[Command, Command]] = {
        "encrypt and decrypt": (["encrypt", "--key", key], ["decrypt", "--key", key]),
        "enc and enc -d": (enc_words("aes-256-ctr -e"), enc_words("aes-256-ctr -d")),
    }
    for name, (there, back) in pairs.items():
        for usual in (4 * GIB, 40 * GIB):
            periods = -(-session.size(usual) // PERIOD)
            title = f"Peak memory of {name}, {size_text(periods * PERIOD)} through pipes"
            if session.wants(title):
                peaks = round_trip(there, back, source, periods)
                session.report.note(f"{title}: {peaks[0]:.0f} MiB and {peaks[1]:.0f} MiB.")
