"""`gpucrypt enc` against `openssl enc`, from file to file.

Stock's speed doesn't depend on the size, so it gets the start of the file: in 3DES it would need
minutes for the whole.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import commands, data
from bench.commands import STOCK, Counters
from bench.data import CORES, GIB, KIB, MIB, PERIOD, size_text
from bench.harness import Sampler, Session, seconds
from support import paths

WORK = ("des-ede3-cbc -d", "des-ede3-ecb -e", "aes-256-ctr -e", "aes-128-cbc -d")
FIRST_IV = 0xF0


def enc_words(work: str, blocks_before: int = 0) -> list[str]:
    """`blocks_before` starts CTR in the middle of a file."""
    cipher, direction = work.split()
    key_size, block = (24, 8) if cipher.startswith("des") else (int(cipher[4:7]) // 8, 16)
    iv = ["-iv", (FIRST_IV + blocks_before).to_bytes(block, "big").hex()]
    key = ["-K", data.KEY[:key_size].hex()]
    return ["enc", direction, f"-{cipher}", "-nopad", *key, *([] if "ecb" in cipher else iv)]


def check_against_stock(work: str, output: Path, size: int) -> None:
    if "ctr" in work:
        source = data.write_file(output.with_name("period"), PERIOD)

        def expected(offset: int) -> bytes:
            return commands.run([paths.OPENSSL, *enc_words(work, offset // 16), "-in", source])

        data.check_file(output, size, expected)
    else:
        # A block's output depends only on its input and the one before, so it repeats as they do.
        start = b"".join(data.pieces(min(size, 2 * PERIOD)))
        both = commands.run([paths.OPENSSL, *enc_words(work)], stdin=start)
        first, later = both[:PERIOD], both[PERIOD:]
        data.check_file(output, size, lambda offset: later if offset else first)


def copy_in_parallel(source: Path, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:

        def copy_share(share: int) -> None:
            buffer = memoryview(bytearray(MIB))
            for offset in range(share * MIB, source.stat().st_size, CORES * MIB):
                count = os.preadv(reader.fileno(), [buffer], offset)
                os.pwrite(writer.fileno(), buffer[:count], offset)

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(copy_share, range(CORES)))


def copy_sampler(source: Path, target: Path) -> Sampler:
    def sample() -> float:
        taken = seconds(functools.partial(copy_in_parallel, source, target))
        target.unlink()
        return source.stat().st_size / taken

    return sample


def compare(session: Session, work: str, source: Path, with_copy: bool = False) -> None:
    size, counters = source.stat().st_size, Counters(session.folder)
    part_size = min(size, session.size(4 * MIB if work.startswith("des") else 256 * MIB))
    part, output, other = (session.folder / name for name in ("part", "output", "other"))
    ours: commands.Command = [paths.COMMAND, *enc_words(work), "-in", source, "-out", output]
    stock: commands.Command = [paths.OPENSSL, *enc_words(work), "-in", part, "-out", other]
    samplers = {
        "gpucrypt": commands.sampler(ours, output, size, counters.environment),
        f"openssl enc on {size_text(part_size)}": commands.sampler(stock, other, part_size, STOCK),
    }
    if with_copy:
        samplers["a copy on all cores"] = copy_sampler(source, session.folder / "copy")

    def finish() -> float:
        check_against_stock(work, output, size)
        return counters.gpu_share()

    data.write_file(part, part_size)
    session.compare(f"enc -{work}, {size_text(size)}", samplers, finish=finish)


def measure(session: Session) -> None:
    source = data.write_file(session.folder / "input", session.size(4 * GIB))
    for work in WORK:
        compare(session, work, source, with_copy="ctr" in work)
    compare(session, "aes-256-ctr -e", data.write_file(source, KIB))
