"""Wheels that carry their own static libcrypto load the provider too, each for itself."""

import hashlib
import importlib.util
import json
import sys

import pytest

from support import process
from support.ciphers import MIB, pattern
from system import hosts

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ("cryptography", "pyarrow"))),
        reason="needs the cryptography and pyarrow wheels",
    ),
]


def run_hosts(stats, device):
    command = [sys.executable, hosts.PROGRAMS / "three_libcryptos.py"]
    return json.loads(process.run(command, hosts.preferring_us(stats, "gpu", device)).stdout)


def test_three_copies_of_libcrypto_share_one_gpu(tmp_path, stock):
    results = run_hosts(tmp_path / "stats", "best")
    ciphertext = stock.crypt("AES-256-CTR", bytes(range(32)), bytes(range(16)), pattern(MIB))
    for host, result in results.items():
        expected = pattern(MIB) if host == "pyarrow" else ciphertext
        assert result.get("digest") == hashlib.sha256(expected).hexdigest(), (host, result)
        assert result["gpu_bytes"] >= MIB, host
    assert len(process.read_stats(tmp_path / "stats")) == 1


def test_errors_reach_the_copy_that_made_the_call(tmp_path):
    results = run_hosts(tmp_path / "stats", "none")
    assert "gpucrypt: " in results["cryptography"]["error"]
    assert "gpucrypt: " in results["system"]["error"]
    assert "error" in results["pyarrow"]  # it reports the failure without reading the queue
