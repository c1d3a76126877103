"""What child.in_child() runs. The options come from the child's environment."""

import ctypes
import random
import time
from pathlib import Path

from support import ciphers, evp
from support.ciphers import KIB, assert_same, pattern
from support.libcrypto import OpenSSLError


def report(library):
    return {
        **library.counters(),
        "pinned_bytes": library.get("pinned_bytes", int),
        "gpu_state": library.get("gpu_state"),
        "gpu_reason": library.get("gpu_reason"),
        "driver_loaded": "libcuda.so" in Path("/proc/self/maps").read_text(),
    }


def options(config=None):
    return evp.load(config and Path(config)).options()


def options_of_two_loads(first, second):
    return [evp.load(**values).options() for values in (first, second)]


def decrypt(names, size, repeats=1):
    """Checks decryption against stock, in ordinary memory. Reports an error in place of raising."""
    library = evp.load()
    for name in names:
        key, iv = ciphers.BY_NAME[name].key_and_iv(random.Random(name))
        data = pattern(size)
        expected = evp.stock().crypt(name, key, iv, data, encrypt=False)
        for _ in range(repeats):
            try:
                assert_same(library.crypt(name, key, iv, data, encrypt=False), expected, name)
            except OpenSSLError as error:
                return {**report(library), "error": str(error)}
    return report(library)


def allocate():
    library = evp.load()
    allocator, found = library.allocator, []
    for kind in ("pinned", "device"):
        try:
            found.append(library.buffer(kind, 4096).kind)
        except MemoryError:
            allocator.release(ctypes.addressof(allocator), None)
    return {**report(library), "allocated": found, "devices": library.get("devices")}


def des_until_the_gpu_joins(patience):
    library, key, data = evp.load(), bytes(range(24)), pattern(64 * KIB)
    expected = evp.stock().crypt("DES-EDE3-ECB", key, None, data) * 128
    states, deadline = [], time.monotonic() + patience
    while library.counters()["gpu_bytes"] == 0 and time.monotonic() < deadline:
        states.append(library.get("gpu_state"))
        assert_same(library.crypt("DES-EDE3-ECB", key, None, data * 128), expected)
    return {**report(library), "states": states}
