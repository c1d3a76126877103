"""A host program that uses CUDA itself keeps what it had, and can't make us give wrong bytes."""

import pytest

from robustness.running import assert_right_on_gpu, environment, on_both_devices, run
from support.ciphers import KIB, MIB

MESSAGE = {"cipher": "DES-EDE3-CBC", "size": 256 * KIB}


@on_both_devices
@pytest.mark.parametrize("context", ["none", "primary", "own"])
def test_the_host_keeps_its_context_and_its_errors(device, context):
    env = environment(device=device, variables={"STANDIN_DEVICES": 2}, devices=0)
    for record in run("host_state", env, context=context, **MESSAGE):
        assert_right_on_gpu(record)
        assert record["error"] == ""


@on_both_devices
def test_we_do_not_wait_for_the_hosts_stream(device):
    (record,) = run("busy_stream", environment(device=device, threads=1), **MESSAGE)
    assert_right_on_gpu(record)


@pytest.mark.gpu
def test_we_stay_out_of_the_hosts_graph_capture():
    (record,) = run("graph_capture", environment(device="gpu"), cipher="AES-128-GCM", size=8 * MIB)
    assert_right_on_gpu(record)
    assert record["nodes"] == 1


def harm(device, kind, when, size=MESSAGE["size"], cipher=MESSAGE["cipher"]):
    env = environment(device=device, min_gpu_bytes=0, threads=4)
    automatic, required = run("harm", env, harm=kind, when=when, cipher=cipher, size=size)
    assert automatic["verdict"] == "right", automatic
    return automatic, required


def assert_gave_up_the_gpu(automatic, required):
    assert automatic["cpu_bytes"] == automatic["cpu_no_gpu_bytes"] == MESSAGE["size"]
    assert automatic["gpu_failures"] > 0
    assert automatic["gpu_state"] == "unavailable"
    assert required["verdict"] == "error"


@on_both_devices
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_context_that_the_host_has_poisoned(device, when):
    automatic, required = harm(device, "poison", when)
    assert_gave_up_the_gpu(automatic, required)
    cause = "CUDA_ERROR_ILLEGAL_ADDRESS" if device == "gpu" else "CUDA_ERROR_LAUNCH_FAILED"
    assert cause in automatic["gpu_reason"]
    assert cause in required["error"]


@on_both_devices
def test_a_device_that_the_host_has_reset(device):
    assert_gave_up_the_gpu(*harm(device, "reset", "after"))


@on_both_devices
@pytest.mark.usefixtures("whole_gpu")
def test_device_memory_that_is_full_from_the_start(device):
    automatic, required = harm(device, "fill", "before")
    assert_gave_up_the_gpu(automatic, required)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in automatic["gpu_reason"]
    assert "CUDA_ERROR_OUT_OF_MEMORY" in required["error"]


@on_both_devices
@pytest.mark.usefixtures("whole_gpu")
def test_device_memory_that_fills_up_later_leaves_us_the_slot_that_we_have(device):
    automatic, required = harm(device, "fill", "after", 2 * MIB, "AES-128-CBC")
    assert_right_on_gpu(required)
    assert required["gpu_bytes"] - automatic["gpu_bytes"] == 2 * MIB
    assert required["pinned_bytes"] == automatic["pinned_bytes"]
