"""Lines of an encrypted file through gpucrypt.open(), against a plain file's through open()."""

import functools
import time
from collections.abc import Callable
from typing import IO, Any

import gpucrypt
from bench.data import KEY, MIB, size_text
from bench.harness import Session, WrongOutput
from bench.package import gpu_share_from_now

LINE_LENGTH = 80


def read_lines(open_file: Callable[[], IO[Any]], expected: list[Any]) -> float:
    started = time.perf_counter()
    with open_file() as file:
        lines = list(file)
    elapsed = time.perf_counter() - started
    if lines != expected:
        raise WrongOutput("the lines")
    return len(lines) * LINE_LENGTH / elapsed


def measure(session: Session) -> None:
    size = session.size(16 * MIB)
    text = [f"{number:{LINE_LENGTH - 1}}\n" for number in range(size // LINE_LENGTH)]
    plain, sealed = session.folder / "plain", session.folder / "sealed"
    plain.write_text("".join(text))
    with gpucrypt.open(sealed, "wb", KEY) as file:
        file.write(plain.read_bytes())
    modes: dict[str, list[Any]] = {"rb": [line.encode() for line in text], "rt": text}
    for mode, expected in modes.items():
        openers: dict[str, Callable[[], IO[Any]]] = {
            "gpucrypt": functools.partial(gpucrypt.open, sealed, mode, KEY),
            "open() on the plain file": functools.partial(open, plain, mode),
        }
        session.compare(
            f"Lines of {LINE_LENGTH} bytes from gpucrypt.open in mode {mode}, {size_text(size)}",
            {name: functools.partial(read_lines, each, expected) for name, each in openers.items()},
            finish=gpu_share_from_now(gpucrypt.default_provider().counters),
        )
