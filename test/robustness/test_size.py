"""Streams and single updates at the edge of 32 bits are right, and take no more memory."""

import pytest

from robustness.running import available_memory, environment, run
from support.ciphers import MIB

pytestmark = pytest.mark.full
GIB = 1024 * MIB
PINNED = 32 * MIB

# The stand-in would take minutes.
on_both_processors = pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
)


def check(backend, **arguments):
    env = environment(backend, "best", threads=4, pinned_memory=PINNED)
    (status,) = run("long_message", env, **arguments)
    assert status[f"{backend}_bytes"] == arguments["total"]
    assert status["growth"] < 16 * MIB + (2 * PINNED if backend == "gpu" else 0)


@on_both_processors
@pytest.mark.parametrize("cipher", ["AES-128-CTR", "AES-128-GCM"])
def test_a_stream_of_5_gib(backend, cipher):
    check(backend, cipher=cipher, encrypt=True, total=5 * GIB, update=32 * MIB)


@on_both_processors
@pytest.mark.parametrize(
    ("cipher", "encrypt"), [("DES-EDE3-ECB", True), ("AES-128-CBC", False), ("AES-128-GCM", True)]
)
def test_the_largest_single_update(backend, cipher, encrypt):
    if available_memory() < 6 * GIB:
        pytest.skip("needs 6 GiB of free memory, since such tests may run side by side")
    check(backend, cipher=cipher, encrypt=encrypt, total=2 * GIB - 16, update=2 * GIB - 16)
