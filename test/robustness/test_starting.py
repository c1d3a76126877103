"""Only the needed GPUs start, a passing error passes, and a start holds up no thread's end."""

import pytest

from robustness.running import assert_right_on_gpu, environment, on_both_devices, run
from support.ciphers import KIB

MESSAGE = {"cipher": "AES-128-CTR", "size": 16 * KIB}
# Under `auto`, this is work that wakes the GPU and then goes to it.
WAKING = {"cipher": "DES-EDE3-ECB", "size": 512 * KIB}
EAGER = {"min_gpu_bytes": 0, "threads": 1}


@on_both_devices
@pytest.mark.usefixtures("whole_gpu")
@pytest.mark.parametrize("then", ["auto", "gpu"])
def test_a_full_device_is_used_once_it_has_been_emptied(device, then):
    env = environment(device=device, **EAGER)
    full, emptied = run("full_and_then_emptied", env, then=then, **WAKING)
    assert (full["verdict"], full["gpu_state"]) == ("error", "unavailable")
    assert "CUDA_ERROR_OUT_OF_MEMORY" in full["error"]
    assert (emptied["verdict"], emptied["gpu_state"]) == ("right", "ready")
    assert emptied["gpu_bytes"] > 0


@pytest.mark.standin
def test_a_pointer_on_an_excluded_gpu_does_not_stop_the_others_waking():
    env = environment(variables={"STANDIN_DEVICES": 2}, devices=1, **EAGER)
    refused, later = run("pointer_on_an_excluded_gpu", env, **WAKING)
    assert "GPU 0, which option 'devices' leaves out" in refused["error"]
    assert refused["gpu_state"] == "asleep"
    assert_right_on_gpu(later)


@pytest.mark.standin
def test_only_the_needed_gpu_starts():
    env = environment(variables={"STANDIN_DEVICES": 8})
    (record,) = run("one_of_many_gpus", env, device=3, **MESSAGE)
    assert_right_on_gpu(record)
    assert record["active"] == "3"


@on_both_devices
def test_a_gpu_that_does_not_exist(device):
    (record,) = run("one_of_many_gpus", environment(device=device), device=99, **MESSAGE)
    assert (record["verdict"], record["active"]) == ("error", "")
    assert "there is no GPU 99" in record["gpu_reason"]


@pytest.mark.standin
def test_an_old_driver_is_named_and_keeps_no_context():
    env = environment(variables={"STANDIN_DEVICES": 2, "STANDIN_CUDA_VERSION": 12040})
    (record,) = run("contexts_after_a_message", env, **MESSAGE)
    assert "supports only CUDA 12.4" in record["error"]
    assert "install driver 580" in record["error"]
    assert (record["active"], record["pinned_bytes"]) == ("", 0)


@pytest.mark.standin
def test_a_gpu_that_fails_its_self_test_keeps_no_context():
    env = environment(variables={"STANDIN_DEVICES": 2, "STANDIN_WRONG_DEVICE": 0})
    (record,) = run("contexts_after_a_message", env, **MESSAGE)
    assert (record["verdict"], record["active"]) == ("right", "1")


@pytest.mark.standin
def test_the_toolkits_stub_library_is_named():
    _, required = run("each_backend", environment(variables={"STANDIN_STUB": 1}), **MESSAGE)
    assert "libcuda.so.1 is the CUDA toolkit's stub" in required["error"]
    assert "library path" in required["error"]


@pytest.mark.standin
def test_the_thread_that_woke_the_gpu_ends_without_waiting_for_it():
    (status,) = run("the_waking_thread_ends", environment(**EAGER), **WAKING)
    assert status["gpu_state"] == "waking"


@on_both_devices
def test_the_thread_that_woke_the_gpu_exits_the_process_safely(device):
    env = environment(device=device, variables={"STANDIN_START_MS": 400}, **EAGER)
    (status,) = run("the_waking_thread_exits", env, **WAKING)
    assert status["gpu_state"] in ("waking", "ready")


@on_both_devices
def test_our_threads_end_when_the_gpu_is_idle(device):
    assert_right_on_gpu(*run("idle_after_the_gpu", environment(device=device, **EAGER), **WAKING))
