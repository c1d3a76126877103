"""`gpucrypt rekey` against a pipe of two `openssl enc` for each file, on every core."""

import shlex
from concurrent.futures import ThreadPoolExecutor

from bench import commands, data
from bench.commands import STOCK, Command, Counters
from bench.data import CORES, MIB, size_text
from bench.harness import Session, WrongOutput
from support import paths

OLD = ["-des3", "-pbkdf2", "-pass", "pass:old"]
NEW = ["-aes-256-cbc", "-pbkdf2", "-pass", "pass:new"]


def measure(session: Session) -> None:
    count, size = max(round(1000 * session.scale), 2), 4 * MIB
    old, new, piped = (session.folder / name for name in ("old", "new", "piped"))
    for folder in (old, new, piped):
        folder.mkdir()
    plain = data.period()[:size]
    encrypted = commands.run([paths.OPENSSL, "enc", *OLD], stdin=plain)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda index: (old / str(index)).write_bytes(encrypted), range(count)))

    counters = Counters(session.folder)
    ours: Command = [paths.COMMAND, "rekey", "--from", *OLD, "--to", *NEW, "-o", new, old]
    # Stock gets a sample of the files: a whole number for each of its jobs.
    some = min(count, 3 * CORES)
    pipe = f'"$0" enc -d {shlex.join(OLD)} -in "$1/$3" | "$0" enc {shlex.join(NEW)} -out "$2/$3"'
    stock: Command = ["xargs", "-n1", f"-P{CORES}", "sh", "-c", pipe, paths.OPENSSL, old, piped]
    names = " ".join(map(str, range(some))).encode()

    def reads_back(index: int) -> bool:
        return commands.run([paths.OPENSSL, "enc", "-d", *NEW, "-in", new / str(index)]) == plain

    def finish() -> float:
        with ThreadPoolExecutor(CORES) as pool:
            if not all(pool.map(reads_back, range(count))):
                raise WrongOutput("stock OpenSSL can't read what rekey wrote")
        return counters.gpu_share()

    session.compare(
        f"rekey, {count} files of {size_text(size)}, 3DES-CBC to AES-256-CBC",
        {
            "gpucrypt": commands.sampler(ours, new, count * size, counters.environment),
            f"xargs -P{CORES} on {some} files": commands.sampler(
                stock, piped, some * size, STOCK, names
            ),
        },
        finish=finish,
    )
