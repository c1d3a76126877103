"""Many threads, many loads, and exits at awkward moments."""

import pytest

from robustness.running import (
    SANITIZER,
    assert_right_on_gpu,
    attempt,
    command,
    environment,
    on_both_devices,
    run,
)
from support.ciphers import KIB, MIB

SMALL_SLOTS = {"chunk_size": "64K", "pinned_memory": "1M", "threads": 4}


@on_both_devices
@pytest.mark.parametrize("batching", ["on", "off"])
def test_64_threads_share_a_few_slots(device, batching):
    size = 16 * KIB if device == "standin" else 48 * KIB
    env = environment("gpu", device, batching=batching, **SMALL_SLOTS)
    (status,) = run("many_threads", env, threads=64, size=size)
    assert_right_on_gpu(status)
    assert status["gpu_bytes"] == 2 * sum(size + 16 * index for index in range(64))
    assert status["pinned_bytes"] <= MIB


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_64_threads_share_the_workers(backend):
    size = 256 * KIB if SANITIZER else MIB
    (status,) = run("many_threads", environment(backend, threads=4), threads=64, size=size)
    expected = 2 * sum(size + 16 * index for index in range(64))
    assert status["gpu_bytes"] + status["cpu_bytes"] == expected
    assert status["gpu_failures"] == 0


@on_both_devices
def test_loading_again_and_again_costs_nothing_more(device):
    env = environment("gpu", device, threads=1)
    rounds = run("reload", env, rounds=40, cipher="AES-128-GCM", size=4 * KIB)
    for record in rounds:
        assert_right_on_gpu(record)
    settled, last = rounds[9], rounds[-1]
    assert last["gpu_bytes"] == 40 * 4 * KIB
    for name in ("threads", "files", "pinned_bytes"):
        assert last[name] == settled[name], name
    assert last["heap"] - settled["heap"] < 30 * KIB


@on_both_devices
def test_one_library_context_closing_leaves_the_others_their_gpu(device):
    env = environment("gpu", device)
    (record,) = run("many_libraries", env, threads=6, rounds=4, cipher="AES-256-CBC", size=8 * KIB)
    assert_right_on_gpu(record)
    assert record["gpu_bytes"] == (6 * 4 + 1) * 8 * KIB


@on_both_devices
@pytest.mark.parametrize(
    ("backend", "cipher", "size"),
    [
        ("gpu", "AES-128-CTR", 4 * KIB),
        ("gpu", "AES-128-GCM", 300 * KIB),
        ("auto", "DES-EDE3-ECB", 256 * KIB),
    ],
)
def test_exit_with_work_in_flight(device, backend, cipher, size):
    env = environment(backend, device, min_gpu_bytes=0, **SMALL_SLOTS)
    (status,) = run("exit_in_flight", env, cipher=cipher, size=size)
    assert_right_on_gpu(status)


@on_both_devices
@pytest.mark.parametrize(("thread", "delay_ms"), [("waker", 0), ("waker", 50), ("loader", 50)])
def test_exit_while_the_gpu_wakes(device, thread, delay_ms):
    env = environment(device=device, variables={"STANDIN_START_MS": 400}, threads=1)
    arguments = {"from": thread, "delay_ms": delay_ms, "cipher": "DES-EDE3-ECB", "size": MIB}
    (status,) = run("exit_while_waking", env, **arguments)
    assert status["gpu_state"] in ("waking", "ready")


@on_both_devices
def test_an_exit_handler_of_the_host_may_still_encrypt(device):
    env = environment(device=device, min_gpu_bytes=0)
    automatic, required = run("work_in_exit_handler", env, cipher="DES-EDE3-CBC", size=256 * KIB)
    assert automatic["verdict"] == "right"
    assert automatic["cpu_bytes"] == 256 * KIB
    assert required["verdict"] == "error"
    assert "exiting" in required["error"]


@pytest.mark.skipif(SANITIZER != "address", reason="only the ASan build checks for leaks")
def test_the_leak_checker_watches_these_programs():
    result = attempt(command("leak_contexts", cipher="AES-128-ECB", size=16), environment())
    assert result.returncode != 0
    assert b"LeakSanitizer: detected memory leaks" in result.stderr
    assert b"gpucrypt" in result.stderr


@on_both_devices
@pytest.mark.parametrize("memory", ["ordinary", "device"])
def test_a_pending_cancellation_waits_until_we_are_done(device, memory):
    env = environment("gpu", device)
    (record,) = run("cancelled", env, cipher="AES-128-CBC", size=272 * KIB, memory=memory)
    assert_right_on_gpu(record)
