"""Usage: three_libcryptos.py

Uses AES from two wheels, each with a static libcrypto, and from the system's, in one process.
Prints JSON: for each host, how the GPU's byte counter grew and its output's digest, or its error.
"""

import hashlib
import json
from collections.abc import Callable

import cipher
import parquet

from support import evp
from support.ciphers import MIB, pattern

DATA = pattern(MIB)


def attempt(library: evp.Library, work: Callable[[], bytes]) -> dict[str, object]:
    try:
        with library.counting() as grown:
            output = work()
    except Exception as error:
        return {"error": repr(error)}
    return {"digest": hashlib.sha256(output).hexdigest(), "gpu_bytes": grown["gpu_bytes"]}


def main() -> None:
    system = evp.load()
    work = {
        "cryptography": lambda: cipher.CIPHERS["aes-256-ctr"].encryptor().update(DATA),
        "pyarrow": lambda: parquet.decrypt(parquet.encrypt(DATA)),
        "system": lambda: system.crypt("AES-256-CTR", cipher.KEY, cipher.KEY[:16], DATA),
    }
    results = {host: attempt(system, function) for host, function in work.items()}
    system.close()
    results["after an unload"] = attempt(evp.load(), work["cryptography"])
    print(json.dumps(results))


if __name__ == "__main__":
    main()
