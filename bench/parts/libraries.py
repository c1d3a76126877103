"""Other programs' calls to OpenSSL, timed inside a new process, under the shipped config."""

import functools
from collections.abc import Mapping, Sequence

from bench import data
from bench.commands import STOCK, Counters
from bench.data import KIB, MIB, size_text
from bench.harness import Session, WrongOutput
from system import hosts

WORK = (  # cipher, direction, bytes in each call, calls
    ("des-ede3-cbc", "decrypt", 4 * MIB, 1),
    ("aes-256-ctr", "encrypt", 32 * MIB, 1),
    ("aes-256-gcm", "encrypt", 32 * MIB, 1),
    ("aes-128-cbc", "encrypt", 4 * MIB, 4),
    ("aes-256-gcm", "encrypt", KIB, 3000),
)


def compare(
    session: Session, program: hosts.Program, work: str, arguments: Sequence[object], amount: int
) -> None:
    counters, digests = Counters(session.folder), set()

    def sample(env: Mapping[str, str]) -> float:
        seconds, digest = program.run(env, *arguments)
        digests.add(digest)
        if len(digests) > 1:
            raise WrongOutput(f"{program.name} gave two different results")
        return amount / seconds

    sides = {"gpucrypt": hosts.preferring_us(counters.path, device="gpu"), "stock": STOCK}
    samplers = {name: functools.partial(sample, env) for name, env in sides.items()}
    session.compare(f"{program.name}, {work}", samplers, finish=counters.gpu_share)


def measure(session: Session) -> None:
    path = session.folder / "data"
    for program in (hosts.CRYPTOGRAPHY, hosts.PHP, hosts.PYARROW):
        if not program.is_installed:
            session.report.skip(f"libraries: {program.name} is not installed")
        elif program is hosts.PYARROW:
            size = session.size(32 * MIB)
            work = f"AES-128-GCM: write and read {size_text(size)} of Parquet"
            compare(session, program, work, [data.write_file(path, size)], size)
        else:
            for cipher, direction, usual_size, calls in WORK:
                size = session.size(usual_size)
                arguments = cipher, direction, data.write_file(path, size), calls
                work = f"{cipher.upper()}: {direction} {size_text(size)}"
                compare(session, program, work, arguments, size * calls)
