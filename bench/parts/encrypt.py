"""`gpucrypt encrypt` and `decrypt` against `gpucrypt enc -aes-256-ctr` and age, file to file.

age runs on one core at a speed that doesn't depend on the size, so it gets an eighth of the file.
"""

import shutil
from pathlib import Path

from bench import commands, data
from bench.commands import STOCK, Command, Counters
from bench.data import GIB, size_text
from bench.harness import Sampler, Session
from bench.parts.enc import enc_words
from support import paths

TARGETS = {"enc -aes-256-ctr": 0.9, "age": 2.5}


def age_samplers(session: Session, size: int) -> dict[str, Sampler]:
    """For each direction."""
    identity, plain, sealed, output = (
        session.folder / f"age-{name}" for name in ("identity", "plain", "sealed", "output")
    )
    commands.run(["age-keygen", "-o", identity])
    data.write_file(plain, size)
    commands.run(["age", "--encrypt", "-i", identity, "-o", sealed, plain])
    return {
        verb: commands.sampler(
            ["age", f"--{verb}", "-i", identity, "-o", output, source], output, size, STOCK
        )
        for verb, source in (("encrypt", plain), ("decrypt", sealed))
    }


def measure(session: Session) -> None:
    size, counters = session.size(4 * GIB), Counters(session.folder)
    key, plain, sealed, other = (
        session.folder / name for name in ("key", "plain", "sealed", "other")
    )
    commands.run([paths.COMMAND, "keygen", "-o", key])
    data.write_file(plain, size)
    age = age_samplers(session, session.size(GIB // 2)) if shutil.which("age") else {}
    if not age:
        session.report.skip("encrypt: age is not installed")

    def samplers(verb: str, source: Path, output: Path) -> dict[str, Sampler]:
        ours: Command = [paths.COMMAND, verb, "--key", key, "-o", output, source]
        enc: Command = [paths.COMMAND, *enc_words("aes-256-ctr -e"), "-in", source, "-out", other]
        return {
            "gpucrypt": commands.sampler(ours, output, size, counters.environment),
            "enc -aes-256-ctr": commands.sampler(enc, other, size, STOCK),
        } | ({"age": age[verb]} if age else {})

    encryption, decryption = samplers("encrypt", plain, sealed), samplers("decrypt", sealed, plain)

    def check_plain() -> float:
        data.check_file(plain, size)
        return counters.gpu_share()

    def check_sealed() -> float:
        share = counters.gpu_share()
        decryption["gpucrypt"]()
        check_plain()
        return share

    text = size_text(size)
    session.compare(f"encrypt, {text}", encryption, targets=TARGETS, finish=check_sealed)
    if not sealed.exists():
        encryption["gpucrypt"]()
        counters.gpu_share()
    session.compare(f"decrypt, {text}", decryption, targets=TARGETS, finish=check_plain)
