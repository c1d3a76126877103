"""AesGcm.encrypt_into() against the same work in C, on the same buffers. CUDA is started."""

import ctypes
import time
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import gpucrypt
from bench import commands, data
from bench.data import KEY, MIB, size_text
from bench.harness import Sampler, Session, WrongOutput
from bench.package import gpu_share_from_now, why_no_gpu
from gpucrypt._context import Contexts
from gpucrypt._libcrypto import failure
from gpucrypt._memory import Data, locate
from support import evp, paths

NONCE = bytes(12)


def compile_baseline(folder: Path) -> Any:
    library, source = folder / "c_baseline.so", Path(__file__).with_name("c_baseline.c")
    options = ["-O2", "-shared", "-fPIC", f"-I{paths.ROOT / 'provider/include'}"]
    commands.run(["cc", *options, "-o", library, source, "-lcrypto"])
    baseline = ctypes.CDLL(str(library)).time_encryption
    baseline.restype = ctypes.c_double
    baseline.argtypes = (c_void_p, c_char_p, c_void_p, c_void_p, c_size_t, c_int, c_void_p)
    return baseline


def make_samplers(baseline: Any, source: Data, target: Data, tag: bytes) -> dict[str, Sampler]:
    """Each run checks its tag, which covers every byte of the ciphertext."""
    gcm = gpucrypt.AesGcm(KEY)
    context = Contexts(gpucrypt.default_provider()._fetch("AES-256-GCM"), KEY).lend(encrypt=True)
    into, out = locate(source), locate(target)

    def in_python() -> float:
        started = time.perf_counter()
        made = gcm.encrypt_into(source, target, NONCE)
        return checked_rate(time.perf_counter() - started, made)

    def in_c() -> float:
        made = ctypes.create_string_buffer(16)
        elapsed: float = baseline(
            context._handle, NONCE, into.address, out.address, into.size, into.on_device, made
        )
        if elapsed < 0:
            raise failure("encrypt in C")
        return checked_rate(elapsed, made.raw)

    def checked_rate(elapsed: float, made: bytes) -> float:
        if made != tag:
            raise WrongOutput("the tag")
        return into.size / elapsed

    return {"gpucrypt": in_python, "the C interface": in_c}


def check_ciphertext(encrypt: Sampler, source: Data, target: Data, expected: bytes) -> None:
    provider, output = gpucrypt.default_provider(), bytearray(len(expected) - 16)
    provider.copy(source, target)
    encrypt()
    provider.copy(target, output)
    if not expected.startswith(output):
        raise WrongOutput("the ciphertext")


def measure(session: Session) -> None:
    provider, size = gpucrypt.default_provider(), session.size(256 * MIB)
    baseline = compile_baseline(session.folder)
    kinds: dict[str, Callable[[int], Data]] = {"ordinary": bytearray}
    if reason := why_no_gpu():
        session.report.skip(f"calls in pinned and device memory: {reason}")
    else:
        kinds |= {"pinned": provider.pinned_buffer, "device": provider.device_buffer}
    plain = b"".join(data.pieces(size))
    stock = evp.stock().context("AES-256-GCM", KEY, NONCE)
    expected = stock.update(plain) + stock.final() + stock.tag()
    for kind, allocate in kinds.items():
        source, target = allocate(size), allocate(size)
        provider.copy(plain, source)
        samplers = make_samplers(baseline, source, target, expected[-16:])
        for sampler in samplers.values():
            check_ciphertext(sampler, source, target, expected)
        title = f"AesGcm.encrypt_into, {size_text(size)} in {kind} memory"
        session.compare(title, samplers, finish=gpu_share_from_now(provider.counters))
