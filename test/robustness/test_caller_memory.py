"""The allocator gives a copy or a refusal, and any of CUDA's memory gives the right bytes."""

import pytest

from robustness.running import (
    assert_right_on_gpu,
    environment,
    forks_among_threads,
    on_both_devices,
    run,
)
from support.ciphers import KIB


@on_both_devices
def test_many_threads_make_their_first_copy_at_once(device):
    records = run("first_copies", environment(device=device))
    assert [record["verdict"] for record in records] == ["right"] * 8


@forks_among_threads
@on_both_devices
@pytest.mark.parametrize("started_by", ["host", "us"])
def test_a_child_copies_host_memory_and_refuses_device_memory(device, started_by):
    refused, copied = run("copies_in_a_child", environment(device=device), started_by=started_by)
    assert (refused["verdict"], copied["verdict"]) == ("error", "right")
    assert "not in host memory" in refused["error"]


@forks_among_threads
@on_both_devices
def test_a_child_wipes_its_copy_of_a_pinned_buffer(device):
    (record,) = run("release_in_a_child", environment(device=device))
    assert record["inherited"] or device == "gpu"
    assert not record["left"]


@forks_among_threads
@pytest.mark.standin
def test_a_child_leaves_alone_a_pinned_buffer_that_it_shares_with_its_parent():
    (record,) = run("release_in_a_child", environment(variables={"STANDIN_NO_REGISTER": 1}))
    assert record["left"]


@pytest.mark.standin
@pytest.mark.parametrize("memory", ["ordinary", "pinned"])
def test_a_gpu_that_cannot_register_memory(memory):
    env = environment(variables={"STANDIN_NO_REGISTER": 1}, chunk_size="64K")
    message = {"cipher": "AES-128-GCM", "size": 200 * KIB, "memory": memory}
    assert_right_on_gpu(*run("contexts_after_a_message", env, **message))


@on_both_devices
def test_memory_that_is_registered_read_only(device):
    env = environment(device=device, chunk_size="64K")
    assert_right_on_gpu(*run("registered_read_only", env, cipher="AES-128-CBC", size=200 * KIB))


@on_both_devices
@pytest.mark.parametrize("cipher", ["AES-128-CTR", "AES-128-CBC"])
def test_a_buffer_over_two_adjacent_reservations(device, cipher):
    env = environment(device=device, chunk_size="64K")
    assert_right_on_gpu(*run("across_two_reservations", env, cipher=cipher, size=128 * KIB))


@on_both_devices
def test_a_buffer_that_runs_into_the_next_allocation_is_refused(device):
    env = environment(device=device)
    (record,) = run("past_the_end_of_an_allocation", env, cipher="AES-128-CTR", size=8 * KIB)
    assert "runs past the end of its device allocation" in record["error"]
