"""A child of any fork gives right bytes and never hangs, whatever its parent was doing."""

import pytest

from robustness.running import (
    assert_right_on_gpu,
    attempt,
    environment,
    forks_among_threads,
    on_both_devices,
    run,
)
from support import paths, process
from support.ciphers import KIB, MIB


def fork(device, when, variables=None, **arguments):
    env = environment(device=device, variables=variables, threads=4)
    records = run("forks", env, when=when, **arguments)
    automatic, required, (parent,) = (
        [record for record in records if record["who"] == who] for who in ("auto", "gpu", "parent")
    )
    assert len(automatic) == arguments["children"]
    assert len(required) == arguments["gpu_children"]
    for child in automatic:
        assert child["verdict"] == "right", child
        assert child["cpu_bytes"] + child["gpu_bytes"] == arguments["size"], "counted from the fork"
    assert_right_on_gpu(parent)
    return automatic, required


@forks_among_threads
@on_both_devices
def test_children_start_their_own_gpu_if_the_parent_has_not(device):
    _, required = fork(device, "before", busy=4, children=32, gpu_children=2, size=8 * MIB)
    for child in required:
        assert_right_on_gpu(child)


@forks_among_threads
@on_both_devices
@pytest.mark.parametrize("when", ["during", "after"])
def test_children_keep_to_the_cpu_once_the_parent_has_started_cuda(device, when):
    slow_start = {"STANDIN_START_MS": 200}
    automatic, required = fork(
        device, when, slow_start, busy=4, children=32, gpu_children=32, size=8 * MIB
    )
    assert all(child["gpu_bytes"] == 0 for child in automatic)
    for child in required:
        assert (child["verdict"], child["gpu_state"]) == ("error", "unavailable")
        assert "after a fork" in child["error"]
        assert child["gpu_reason"] in child["error"]


@on_both_devices
def test_children_of_a_host_that_started_cuda_itself(device):
    _, required = fork(device, "after_host", busy=0, children=4, gpu_children=4, size=512 * KIB)
    for child in required:
        assert child["verdict"] == "error"
        assert "CUDA" in child["error"] or "cuInit" in child["error"]


@on_both_devices
def test_speed_multi(device, tmp_path):
    stats = tmp_path / "stats"
    config = process.write_config(tmp_path / "openssl.cnf")
    env = process.environment("gpu", device=device, config=config, stats=stats)
    words = ["-multi", 2, "-seconds", 1, "-elapsed", "-bytes", 64 * KIB, "-evp", "des-ede3"]
    result = attempt([paths.OPENSSL, "speed", *words], env | {"STANDIN_LAUNCH_US": "5000"})
    assert result.returncode == 0, result.stderr
    children = [line for line in process.read_stats(stats) if line["gpu_bytes"] >= 64 * KIB]
    assert len({child["pid"] for child in children}) == 2
    assert all(child["gpu_failures"] == 0 for child in children)
