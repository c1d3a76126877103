"""Runs an update on the stand-in in a fresh process, and says which kernels it launched."""

import ctypes
import itertools
import json
import sys

from support import evp, paths, process
from support.ciphers import pattern
from support.libcrypto import OpenSSLError

SIZE = 20_000


def kernel_names():
    name_of = ctypes.CDLL(str(paths.STANDIN)).standin_kernel_name
    name_of.restype = ctypes.c_char_p
    names = itertools.takewhile(bool, map(name_of, itertools.count()))
    return [name.decode().removeprefix("gpucrypt_") for name in names]


def update(cipher, encrypt, source_kind, target_kind, size, options):
    """Gives {"kernels": their names}, or {"error": the message}."""
    launches_of = ctypes.CDLL(str(paths.STANDIN)).standin_launches_of
    key, data = bytes(range(32)), pattern(size)
    iv = None if "ECB" in cipher else bytes(12 if "GCM" in cipher else 16)
    gpu = evp.load(backend="gpu", **options)
    try:
        gpu.crypt(cipher, key, iv, data[:SIZE], encrypt)  # starts the device
    except OpenSSLError as error:
        return {"error": str(error)}
    before = [launches_of(index) for index, _ in enumerate(kernel_names())]
    source, target = gpu.buffer(source_kind, data), gpu.buffer(target_kind, size)
    context = gpu.context(cipher, key, iv, encrypt=encrypt, padding=False)
    context.set_memory(source.kind, target.kind)
    context.update_at(target.address, source.address, size)
    assert target.read() == evp.stock().crypt(cipher, key, iv, data, encrypt)
    names = enumerate(kernel_names())
    return {"kernels": [name for index, name in names if launches_of(index) != before[index]]}


def in_child(
    cipher, source="device", target="device", variables=None, size=SIZE, encrypt=True, **options
):
    env = process.environment(device="standin") | {
        name: str(value) for name, value in (variables or {}).items()
    }
    arguments = json.dumps([cipher, encrypt, source, target, size, options])
    return json.loads(process.run([sys.executable, "-m", "kernels.running", arguments], env).stdout)


if __name__ == "__main__":
    print(json.dumps(update(*json.loads(sys.argv[1]))))
