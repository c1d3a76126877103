"""What this machine can run."""

import functools
import os
import subprocess
import sys
from pathlib import Path

_COUNT_DEVICES = """
import ctypes
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
assert cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
"""


@functools.cache
def has_real_gpu() -> bool:
    """Asks in a child process, since starting CUDA here would spoil it for our forks."""
    # Children inherit the answer, so that a run pays for the question once.
    if "GPUCRYPT_TEST_DEVICE" not in os.environ:
        found = any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg"))
        if found:
            probe = [sys.executable, "-c", _COUNT_DEVICES]
            found = subprocess.run(probe, capture_output=True, check=False).returncode == 0
        os.environ["GPUCRYPT_TEST_DEVICE"] = "gpu" if found else "standin"
    return os.environ["GPUCRYPT_TEST_DEVICE"] == "gpu"


@functools.cache
def cpu_widths() -> tuple[str, ...]:
    """The released values of `cpu_width` that this CPU runs, widest first."""
    needs = {"avx512": "avx512f", "avx2": "avx2"}
    return (*(width for width, flag in needs.items() if flag in cpu_flags()), "portable")


@functools.cache
def aes_by_width() -> dict[str, str]:
    """For each value of `cpu_width` that this CPU runs, the code that must then run AES."""
    flags = cpu_flags()
    code = dict.fromkeys(cpu_widths(), "stock")
    if {"vaes", "vpclmulqdq", "avx2"} <= flags:
        code["avx2"] = "vaes256"
        if "avx512" in code:
            code["avx512"] = "vaes512" if {"avx512bw", "avx512vl"} <= flags else "vaes256"
    if {"aes", "pclmulqdq", "avx"} <= flags:
        code["aesni"] = "aesni128"
    return code


def cpu_flags() -> set[str]:
    """Those of x86. Under qemu-user, /proc/cpuinfo is that of the real CPU."""
    on_x86 = os.uname().machine == "x86_64"
    return set(Path("/proc/cpuinfo").read_text().split()) if on_x86 else set()
