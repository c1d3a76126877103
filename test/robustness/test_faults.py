"""Whatever fails, a call gives the right bytes or an error. Under `auto` it is the bytes."""

from dataclasses import dataclass

import pytest

from robustness.running import SANITIZER, environment, run
from support.ciphers import KIB

pytestmark = pytest.mark.standin
# One thread, so that the nth step is the same in every process of a sweep.
OPTIONS = {"chunk_size": "64K", "min_gpu_bytes": 0, "threads": 1}
single_threaded = pytest.mark.skipif(
    SANITIZER == "thread", reason="one thread's work, left to ASan"
)


@dataclass(frozen=True)
class Work:
    backend: str
    cipher: str
    memory: str = "ordinary"
    in_place: bool = False
    size: int = 144 * KIB
    encrypt: bool = False
    list: int = 0

    def run(self, scenario, options=None, **arguments):
        fields = dict(vars(self))
        env = environment(fields.pop("backend"), **OPTIONS | (options or {}))
        return run(scenario, env, **fields, **arguments)

    @property
    def has_fallback(self):
        """A direct transfer in place may have half overwritten its input."""
        is_whole = self.memory == "ordinary" or (self.memory == "pinned" and not self.in_place)
        return self.backend == "auto" and is_whole

    @property
    def bytes(self):
        return self.size * max(self.list, 1)

    def __str__(self):
        how = ["in_place"] * self.in_place + ["list"] * bool(self.list)
        return "-".join([self.backend, self.cipher, self.memory, *how, str(self.size)])


STAGED = Work("auto", "DES-EDE3-CBC", in_place=True)
BATCHED = Work("auto", "DES-EDE3-ECB", size=16 * KIB)
DIRECT = Work("auto", "AES-128-GCM", "pinned")
DIRECT_IN_PLACE = Work("auto", "AES-128-CBC", "pinned", in_place=True)
REQUIRED = Work("gpu", "AES-128-CTR")
ON_DEVICE = Work("auto", "AES-128-CBC", "device", in_place=True, size=16 * KIB)
LIST = Work("auto", "AES-128-GCM", "pinned", size=64 * KIB, list=2)
CHAINS = Work("gpu", "AES-128-CBC", size=4 * KIB, encrypt=True, list=4)
EVERY_PATH = [STAGED, BATCHED, DIRECT, DIRECT_IN_PLACE, REQUIRED, ON_DEVICE, LIST, CHAINS]


def check_sweep(records):
    """What holds for any fault. Returns the records of the runs that had one."""
    *faulted, undisturbed = records
    assert faulted
    assert (undisturbed["verdict"], undisturbed["fault"]) == ("right", "")
    for record in faulted:
        assert "wrong" not in (record["verdict"], record.get("retry"), record["afterwards"]), record
        if record["verdict"] == "right":
            assert record["error"] == "", record
        elif record["fault"] != "libcrypto":  # which doesn't report all of its own failures
            assert "gpucrypt: " in record["error"], record
    return faulted


def check_device_faults(work, records):
    assert records[-1]["gpu_bytes"] > 0
    faulted = check_sweep(records)
    for record in faulted:
        if work.has_fallback:
            assert record["verdict"] == "right", record
            assert record["gpu_bytes"] + record["cpu_bytes"] == work.bytes, record
        if work.backend == "auto":
            assert record["afterwards"] == "right", record
        else:
            assert record["cpu_bytes"] == 0, record
        if record["gpu_state"] != "ready":
            assert record["gpu_reason"], record
    return faulted


# Under a sanitizer each process costs ten times as much, so the long sweeps take a sample.
@single_threaded
def test_each_cuda_call_of_the_start():
    records = BATCHED.run("fail_each_call", phase="start", stride=7 if SANITIZER else 1)
    faulted = check_device_faults(BATCHED, records)
    assert {"cuInit", "cuLaunchKernel"} <= {record["fault"] for record in faulted}
    for record in faulted:
        call = record["fault"].removesuffix("_v2")
        assert record["gpu_state"] == "ready" or call in record["gpu_reason"], record


@pytest.mark.parametrize("work", EVERY_PATH, ids=str)
def test_each_cuda_call_of_a_message(work):
    stride = 5 if SANITIZER else 1
    faulted = check_device_faults(work, work.run("fail_each_call", phase="work", stride=stride))
    in_flight = [r for r in faulted if r["fault"] in ("cuLaunchKernel", "cuStreamSynchronize")]
    assert in_flight or stride > 1
    assert all(record["gpu_failures"] > 0 for record in in_flight if record["verdict"] == "right")


@pytest.mark.parametrize("work", EVERY_PATH, ids=str)
def test_losing_the_device_at_each_launch(work):
    for record in check_device_faults(work, work.run("lose_at_each_launch")):
        assert record["gpu_failures"] > 0
        assert record["gpu_state"] == "unavailable"
        assert "CUDA_ERROR_LAUNCH_FAILED" in record["gpu_reason"]
        if work.has_fallback:
            assert record["cpu_no_gpu_bytes"] > 0
        elif work.backend == "gpu" or work.memory == "device":
            assert "CUDA_ERROR_LAUNCH_FAILED" in record["error"]


@pytest.mark.parametrize("work", [STAGED, BATCHED, DIRECT, REQUIRED], ids=str)
def test_losing_the_device_under_many_callers(work):
    options = {"threads": 4, "pinned_memory": "1M"}
    records = work.run("lose_under_many_callers", options, threads=12)
    assert len(records) == 12
    failures = {record["verdict"] for record in records} - {"right"}
    assert failures == (set() if work.has_fallback else {"error"})
    assert any(record["gpu_failures"] for record in records)


def fail_allocations(work, scenario="working", options=None, **arguments):
    return check_sweep(work.run(scenario, options, program="robustness_allocations", **arguments))


@single_threaded
def test_each_allocation_of_the_load():
    for record in fail_allocations(Work("auto", "AES-128-ECB", size=16), "loading"):
        assert "out of memory" in record["error"]
        assert record["afterwards"] == "right"


@pytest.mark.parametrize("encrypt", [True, False])
def test_a_context_whose_key_found_no_memory_still_runs_lists(encrypt):
    work = Work("cpu", "AES-128-CBC", size=64, encrypt=encrypt)
    (record,) = work.run("keying", program="robustness_allocations")
    assert "out of memory" in record["error"]
    assert record["right"] == 8


@single_threaded
@pytest.mark.parametrize("heap_stride", [59, pytest.param(7, marks=pytest.mark.full)])
def test_allocations_of_the_start(heap_stride):
    work = Work("gpu", "AES-128-GCM", size=144 * KIB)
    faulted = fail_allocations(work, phase="start", heap_stride=heap_stride)
    expected = {"heap", "libcrypto", "mapping"} | (set() if SANITIZER else {"thread"})
    assert {record["fault"] for record in faulted} == expected


@single_threaded
def test_each_allocation_of_waking():
    work = Work("auto", "DES-EDE3-ECB", size=4100 * KIB)
    faulted = fail_allocations(work, phase="wake", heap_stride=59 if SANITIZER else 1)
    assert SANITIZER or "thread" in {record["fault"] for record in faulted}
    assert all(record["afterwards"] == "right" for record in faulted)


@pytest.mark.parametrize("work", [STAGED, BATCHED, DIRECT, ON_DEVICE, LIST, CHAINS], ids=str)
@single_threaded
def test_each_allocation_of_a_message(work):
    for record in fail_allocations(work, phase="work"):
        assert work.backend == "gpu" or record["afterwards"] == "right", record


@pytest.mark.parametrize("refusal_ms", [0, 30])
def test_each_allocation_of_the_workers(refusal_ms):
    work = Work("cpu", "AES-128-GCM", size=5120 * KIB, encrypt=True)
    faulted = fail_allocations(work, options={"threads": 3}, phase="work", refusal_ms=refusal_ms)
    assert all(record["afterwards"] == "right" for record in faulted)
    refused_threads = [record["verdict"] for record in faulted if record["fault"] == "thread"]
    assert SANITIZER or set(refused_threads) == {"right"}
