"""Work that the host program has queued comes first, and its graph captures stay intact."""

import pytest

from robustness.running import assert_right_on_gpu, environment, on_both_devices, run
from support.ciphers import KIB

MESSAGE = {"cipher": "AES-128-CTR", "size": 64 * KIB}
in_each_setting = pytest.mark.parametrize(
    ("context", "capture"), [("primary", False), ("own", False), ("primary", True)]
)


@on_both_devices
@in_each_setting
@pytest.mark.parametrize("memory", ["pinned", "device"])
def test_a_release_waits_for_queued_work(device, context, capture, memory):
    env = environment(device=device)
    (record,) = run(
        "release_with_work_queued", env, context=context, capture=capture, memory=memory
    )
    assert record["verdict"] == "right"


@on_both_devices
@in_each_setting
def test_stream_0_is_that_of_the_current_context(device, context, capture):
    env = environment(device=device)
    (record,) = run("input_queued_on_stream_0", env, context=context, capture=capture, **MESSAGE)
    assert_right_on_gpu(record)


@on_both_devices
def test_an_update_on_a_captured_stream_is_refused(device):
    (record,) = run("update_on_a_captured_stream", environment(device=device), **MESSAGE)
    assert (record["verdict"], record["gpu_state"]) == ("error", "ready")
    assert "being captured" in record["error"]
