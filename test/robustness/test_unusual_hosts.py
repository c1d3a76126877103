"""Programs that do something unusual with their threads, and work with stock."""

import os

import pytest

from robustness.running import (
    environment,
    forks_among_threads,
    not_sanitized,
    on_both_devices,
    run,
)
from support import process
from support.ciphers import KIB, MIB
from support.libcrypto import VERSION

pytestmark = not_sanitized("has threads, handlers and stack frames of its own")


@pytest.mark.parametrize(
    "scenario",
    [
        "main_thread_exits",
        "enters_user_namespace",
        "output_is_write_protected",
        "first_caller_is_nice",
    ],
)
def test_workers_keep_out_of_the_way(scenario):
    (record,) = run(scenario, environment(threads=4))
    assert record["cpu_bytes"] >= 8 * MIB


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_pinned_caller_gets_workers_on_the_other_cores():
    (record,) = run("first_caller_is_pinned", environment())
    assert record["cpu_bytes"] >= 8 * MIB


@pytest.mark.parametrize("width", [None, "portable"])
@pytest.mark.parametrize("size", [256, 64 * KIB])
@pytest.mark.parametrize("cipher", ["DES-EDE3-ECB", "DES-EDE3-CBC", "AES-256-GCM"])
def test_a_stack_of_16_kib_is_enough(cipher, size, width):
    (record,) = run("small_stack", environment(cpu_width=width), cipher=cipher, size=size)
    assert record["cpu_bytes"] == size


def test_a_thousand_callers_are_all_counted():
    (record,) = run("many_callers", environment(), cipher="AES-128-CTR", size=KIB, callers=1000)
    assert record["cpu_bytes"] == 2000 * KIB


@forks_among_threads
@on_both_devices
@pytest.mark.skipif(VERSION >= (3, 5), reason="this OpenSSL's generator keeps to stock's AES")
def test_a_forked_child_gets_random_bytes_under_backend_gpu(device, tmp_path):
    config = process.write_config(tmp_path / "openssl.cnf")
    env = environment("gpu", device=device, config=config)
    parent, child, large = run("random_bytes_after_fork", env)
    assert parent["gpu_bytes"] > 0
    assert child["cpu_bytes"] > 0
    assert large["verdict"] == "error"
    assert "fork" in large["error"]
