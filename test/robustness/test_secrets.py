"""Keys and plaintext don't outlive their use. Every search first finds them while they are live."""

import random

import pytest

from robustness.running import assert_right_on_gpu, environment, not_sanitized, on_both_devices, run
from support.ciphers import KIB, MIB
from support.machine import aes_by_width, cpu_widths

pytestmark = not_sanitized("has too large an address space to search")
CIPHERS = [
    "DES-EDE3-ECB",
    "DES-EDE3-CBC",
    "DES-EDE3-CFB",
    "AES-128-ECB",
    "AES-128-CFB",
    "AES-192-CBC",
    "AES-256-CTR",
    "AES-256-GCM",
]


def search(scenario, backend="gpu", device="standin", width="auto", **arguments):
    rng = random.Random(1)
    # Binding a symbol lazily saves the vector registers on the stack, whatever they hold.
    env = environment(
        backend, device, {"LD_BIND_NOW": 1}, threads=4, chunk_size="128K", cpu_width=width
    )
    return run(
        scenario, env, key=rng.randbytes(32).hex(), plaintext=rng.randbytes(16).hex(), **arguments
    )


def search_host(backend, size, device="standin", width="auto"):
    records = search("host_leftovers", backend, device, width, ciphers=",".join(CIPHERS), size=size)
    assert [record["cipher"] for record in records] == CIPHERS
    return records


def assert_gone_from_host(records):
    for record in records:
        assert "key:host" in record["in_use"]
        assert record["freed"] == "", record["cipher"]


@pytest.mark.parametrize("width", aes_by_width())
@pytest.mark.parametrize("size", [48, 5 * KIB, 2 * MIB], ids=["short", "caller", "workers"])
def test_the_cpu_leaves_nothing_in_host_memory(size, width):
    records = search_host("cpu", size, width=width)
    assert records[-1]["cpu_aes"] == aes_by_width()[width]
    assert (records[-1]["cpu_stock_bytes"] > 0) == (aes_by_width()[width] == "stock")
    assert_gone_from_host(records)


@pytest.mark.parametrize("width", cpu_widths())
@pytest.mark.parametrize("size", [4 * KIB, 5 * KIB])
def test_bitsliced_des_leaves_no_slices_on_the_stack(width, size):
    env = environment("cpu", variables={"LD_BIND_NOW": 1}, cpu_width=width)
    (record,) = run("stack_leftovers", env, cipher="DES-EDE3-ECB", size=size)
    assert record["used"] > 0
    assert record["differing"] <= 32  # the test's own saved registers; a slice takes far more


@on_both_devices
@pytest.mark.parametrize("size", [5 * KIB, 272 * KIB], ids=["batched", "chunked"])
def test_the_gpu_leaves_nothing_in_host_memory(device, size):
    records = search_host("gpu", size, device)
    assert_right_on_gpu(records[-1])
    assert_gone_from_host(records)


@on_both_devices
@pytest.mark.parametrize("size", [5 * KIB, 272 * KIB], ids=["batched", "chunked"])
def test_slots_are_wiped_when_freed_and_when_idle(device, size):
    for record in search(
        "slot_leftovers", device=device, ciphers="DES-EDE3-ECB,AES-256-GCM", size=size
    ):
        assert_right_on_gpu(record)
        # A real driver may have memory of its own in use. All of the stand-in's is ours.
        allowed = {"used:pinned", "used:device"} if device == "gpu" else set()
        assert set(record["freed"].split()) <= allowed


@pytest.mark.standin
def test_pinned_slots_are_wiped_even_if_their_device_is_lost():
    (record,) = search("leftovers_of_a_lost_device", cipher="AES-128-CTR", size=272 * KIB)
    assert record["freed"] == ""


@on_both_devices
def test_pinned_slots_stay_out_of_children(device):
    slots = search("slot_privacy", device=device, cipher="AES-128-ECB", size=272 * KIB)
    assert not any(slot["mapped_in_child"] for slot in slots)


def test_pinned_slots_stay_out_of_core_dumps():
    for slot in search("slot_privacy", cipher="AES-128-ECB", size=272 * KIB):
        if "dd" not in slot["control_flags"].split():
            pytest.skip("this kernel doesn't show which mappings it leaves out of core dumps")
        assert "dd" in slot["flags"].split()
