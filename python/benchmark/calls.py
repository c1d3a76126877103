"""AesGcm.encrypt_into() against the same work in C, on the same buffers. CUDA is started."""

import argparse
import ctypes
import subprocess
import time
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import gpucrypt
from benchmark import measure
from benchmark.measure import KEY
from gpucrypt._context import Contexts
from gpucrypt._libcrypto import failure
from gpucrypt._memory import Data, locate

NONCE = bytes(12)
HERE = Path(__file__).parent


def run(arguments: argparse.Namespace, folder: Path) -> None:
    provider, size = gpucrypt.default_provider(), arguments.call_size
    baseline = ctypes.CDLL(str(arguments.c_baseline or _compile(folder))).time_encryption
    baseline.restype = ctypes.c_double
    baseline.argtypes = (c_void_p, c_char_p, c_void_p, c_void_p, c_size_t, c_int, c_void_p)
    kinds: dict[str, Callable[[int], Data]] = {"ordinary": bytearray}
    if measure.has_gpu("pinned and device memory"):
        kinds |= {"pinned": provider.pinned_buffer, "device": provider.device_buffer}
    data = b"".join(measure.pieces(size))
    expected = AESGCM(KEY).encrypt(NONCE, data, None)
    for kind, allocate in kinds.items():
        source, target = allocate(size), allocate(size)
        provider.copy(data, source)
        contenders = _contenders(baseline, source, target, expected[-16:])
        for contender in contenders.values():
            _check_ciphertext(contender, source, target, expected)
        before = provider.counters()
        times = measure.interleave(contenders, 5 * arguments.repeats)
        measure.report(f"AES-256-GCM in {kind} memory", size, times)
        measure.report_share(before, provider.counters())


def _compile(folder: Path) -> Path:
    library, include = folder / "c_baseline.so", HERE.parents[1] / "provider/include"
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{include}", f"-o{library}"]
    subprocess.run([*command, HERE / "c_baseline.c", "-lcrypto"], check=True)
    return library


def _contenders(baseline: Any, source: Data, target: Data, tag: bytes) -> dict[str, measure.Timed]:
    """Each run checks its tag, which covers every byte of the ciphertext."""
    gcm = gpucrypt.AesGcm(KEY)
    context = Contexts(gpucrypt.default_provider()._fetch("AES-256-GCM"), KEY).lend(encrypt=True)
    into, out = locate(source), locate(target)

    def in_python() -> float:
        started = time.perf_counter()
        made = gcm.encrypt_into(source, target, NONCE)
        return checked(time.perf_counter() - started, made)

    def in_c() -> float:
        made = ctypes.create_string_buffer(16)
        elapsed: float = baseline(
            context._handle, NONCE, into.address, out.address, into.size, into.on_device, made
        )
        if elapsed < 0:
            raise failure("encrypt in C")
        return checked(elapsed, made.raw)

    def checked(elapsed: float, made: bytes) -> float:
        if made != tag:
            raise SystemExit("wrong tag")
        return elapsed

    return {"the package": in_python, "the C interface": in_c}


def _check_ciphertext(encrypt: measure.Timed, source: Data, target: Data, expected: bytes) -> None:
    provider, output = gpucrypt.default_provider(), bytearray(len(expected) - 16)
    provider.copy(source, target)
    encrypt()
    provider.copy(target, output)
    if not expected.startswith(output):
        raise SystemExit("wrong ciphertext")
