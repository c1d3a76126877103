"""Small archives for the tests of `gpucrypt rekey`, made in the current folder."""

import hashlib
import os
from pathlib import Path

from cli.helpers import files_in, gpucrypt, stock_enc, with_fault

OLD = ("-des3", "-md", "md5", "-k", "test")
NEW = ("-aes-256-cbc", "-k", "new secret", "-iter", "2")


def rekey(*words, old=OLD, new=NEW, status=0, **arguments):
    result = gpucrypt("rekey", "-v", "--from", *old, "--to", *new, *words, check=False, **arguments)
    assert result.returncode == status, result.stderr
    return result


def failed(result):
    return sorted(result.stdout.decode().splitlines())


def plaintexts(folder, flags=NEW):
    found = files_in(Path(folder))
    return {name: stock_enc("-d", *flags, stdin=data) for name, data in found.items()}


def texts(*names):
    return {name: f"The file {name}, which is several blocks long.\n".encode() for name in names}


def put(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)
    return files


def seal(data, flags=OLD):
    """The salt follows from the data, so that wrong passwords always fail in the same way."""
    if "-K" in flags or "-nosalt" in flags:
        return stock_enc(*flags, stdin=data)
    salt = hashlib.sha256(data).digest()[:8]
    return b"Salted__" + salt + stock_enc(*flags, "-S", salt.hex(), stdin=data)


def write_sums(plain):
    lines = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in plain.items()]
    Path("sums").write_text("".join(lines))


def make_archive(plain, flags=OLD):
    """Writes old/ and the list of its checksums, sums. Returns the encrypted files."""
    write_sums(plain)
    return put("old", {name: seal(data, flags) for name, data in plain.items()})


def with_signal(call, count, number, fault=""):
    """An environment in which a signal comes before a call, as file_faults.cpp describes."""
    return {**with_fault(fault), "FILE_SIGNAL": f"{call} {count} {int(number)}"}


def hidden_names(folder):
    return [
        name
        for _, folders, files in os.walk(folder)
        for name in folders + files
        if name.startswith(".gpucrypt")
    ]
