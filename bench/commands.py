"""Times whole processes, start-up included, and reads the counters that gpucrypt leaves."""

import functools
import os
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

from bench.data import CORES
from bench.harness import Sampler, seconds
from support import process

Command: TypeAlias = Sequence[str | Path]

# With no config, stock is stock even where gpucrypt is the machine's preferred provider.
STOCK = process.stock_environment()


class Counters:
    """A file for the provider's `stats` option, which gets a line from each process."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "stats"
        self.path.touch()
        self.environment = os.environ | {
            "OPENSSL_CONF": os.devnull,
            "GPUCRYPT_STATS": str(self.path),
        }

    def gpu_share(self) -> float:
        """Since the last call. It also proves that the provider ran."""
        lines = process.read_stats(self.path)
        self.path.write_text("")
        gpu, cpu = (sum(int(line[name]) for line in lines) for name in ("gpu_bytes", "cpu_bytes"))
        if gpu + cpu == 0:
            raise RuntimeError("the program never reached the provider")
        return gpu / (gpu + cpu)


def run(command: Command, env: Mapping[str, str] = STOCK, stdin: bytes = b"") -> bytes:
    # Standard error is no terminal, so that nobody spends time on a progress line.
    result = subprocess.run(command, env=env, input=stdin, capture_output=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr.decode(errors='replace')}")
    return result.stdout


def clear(path: Path) -> None:
    """Removes a file, or empties a folder."""
    if path.is_dir():
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(Path.unlink, path.iterdir()))
    else:
        path.unlink(missing_ok=True)


def sampler(
    command: Command, output: Path, amount: int, env: Mapping[str, str], stdin: bytes = b""
) -> Sampler:
    """Removing the last run's output is not timed."""

    def sample() -> float:
        clear(output)
        return amount / seconds(functools.partial(run, command, env, stdin))

    return sample
