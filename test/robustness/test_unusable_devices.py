"""A GPU that is hidden, forbidden or wrong is left out, and the reason says why."""

import os

import pytest

from robustness.running import environment, on_both_devices, run
from support.ciphers import KIB

MESSAGE = {"cipher": "DES-EDE3-ECB", "size": 256 * KIB}


def reason_for_no_gpu(device, variables, **arguments):
    env = environment(device=device, variables=variables, min_gpu_bytes=0)
    automatic, required = run("each_backend", env, **MESSAGE, **arguments)
    assert (automatic["verdict"], automatic["devices"]) == ("right", "")
    assert automatic["cpu_no_gpu_bytes"] == MESSAGE["size"]
    assert (required["verdict"], required["gpu_state"]) == ("error", "unavailable")
    assert automatic["gpu_reason"] in required["error"]
    return automatic["gpu_reason"]


@on_both_devices
def test_no_visible_device(device):
    reason = reason_for_no_gpu(device, {"CUDA_VISIBLE_DEVICES": "", "STANDIN_DEVICES": 0})
    assert "CUDA_ERROR_NO_DEVICE" in reason
    assert "CUDA_VISIBLE_DEVICES is ''" in reason


@on_both_devices
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_a_user_who_may_not_open_the_device(device):
    # LeakSanitizer can't inspect a process that has changed its user.
    variables = {"STANDIN_DEVICES": 0, "LSAN_OPTIONS": "detect_leaks=0"}
    reason = reason_for_no_gpu(device, variables, unprivileged=True)
    assert "no permission to open /dev/nvidiactl" in reason


@pytest.mark.standin
def test_a_wrong_known_answer_disables_the_device():
    reason = reason_for_no_gpu("standin", {"STANDIN_WRONG_DEVICE": 0})
    assert reason.startswith("GPU 0: it gave a wrong answer in the known-answer test, for ")


@pytest.mark.standin
@pytest.mark.parametrize(
    ("wrong", "unused", "used"), [(0, "first", "second"), (1, "second", "first")]
)
def test_a_wrong_known_answer_leaves_the_other_device_in_use(wrong, unused, used):
    variables = {"STANDIN_DEVICES": 2, "STANDIN_WRONG_DEVICE": wrong}
    (record,) = run(
        "two_devices", environment("gpu", variables=variables, chunk_size="64K"), **MESSAGE
    )
    assert (record["verdict"], record["gpu_bytes"]) == ("right", MESSAGE["size"])
    assert (record[unused], record["gpu_failures"]) == (0, 1)
    assert record[used] > 1
    assert record["devices"].startswith(f"{1 - wrong}: ")
    assert f"GPU {wrong}: it gave a wrong answer" in record["gpu_reason"]
