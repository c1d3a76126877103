"""Our threads: how many there are, that they end, and that they leave signals to the host."""

import os

import pytest

from robustness.running import assert_right_on_gpu, environment, on_both_devices, run
from support.ciphers import KIB

CORES = min(len(os.sched_getaffinity(0)), 4)
needs_two_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")


def assert_workers(expected, cores=CORES, threads=None, **arguments):
    env = environment(threads=threads)
    assert run("worker_count", env, cores=cores, expected=expected, **arguments) == [
        {"workers": expected}
    ]


def fake_root(folder, groups, files):
    """What a process in those cgroups would read."""
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder


def test_one_core_means_no_worker():
    assert_workers(0, cores=1)


def test_the_option_wins_over_the_affinity():
    assert_workers(2, cores=1, threads=3)


V1 = "4:cpuset:/\n3:cpu,cpuacct:/box\n0::/"
PERIOD = {"cpu/box/cpu.cfs_period_us": "100000"}


@needs_two_cores
@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, CORES),
        ("0::/", {"cpu.max": "6400000 100000"}, CORES),
        ("0::/", {"cpu.max": "100000 100000"}, 1),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 50000"}, 1),
        (V1, {"cpu/box/cpu.cfs_quota_us": "100000", **PERIOD}, 1),
        (V1, {"cpu/box/cpu.cfs_quota_us": "-1", **PERIOD}, CORES),
    ],
    ids=["none", "ample", "one", "fraction", "rounded_up", "parent", "v1", "v1_none"],
)
def test_workers_fill_the_affinity_within_the_quota(tmp_path, groups, files, cores):
    assert_workers(cores - 1, root=fake_root(tmp_path, groups, files))


@pytest.mark.standin
@pytest.mark.parametrize(("others", "share"), [(1, 1), (3, 0), (8, 0)])
def test_a_caller_among_others_gets_only_its_share_of_workers(others, share):
    env = environment(threads=4, batching="off", chunk_size="64K")
    (record,) = run("crowd", env, others=others, expected=share, threads=4)
    assert record == {"in_crowd": share, "alone": 3}


@on_both_devices
def test_idle_threads_end_and_start_again(device):
    assert run("idle", environment(device=device, threads=4)) == [{"round": 0}, {"round": 1}]


@on_both_devices
def test_our_threads_take_no_signal(device):
    records = run("signals", environment(device=device, threads=4))
    # The stand-in's threads inherit their mask from our call, as the driver's do.
    ours = [record for record in records if record["thread"].startswith(("gpucrypt", "standin"))]
    assert {"gpucrypt-work", "gpucrypt-wipe"} <= {record["thread"] for record in ours}
    assert [record for record in ours if record["taken"]] == []
    for host in (records[0], *(record for record in records if record["thread"] == "control")):
        assert host["taken"] == host["sent"]


@pytest.mark.standin
@pytest.mark.parametrize(
    ("backend", "memory"), [("gpu", "ordinary"), ("gpu", "pinned"), ("auto", "pinned")]
)
def test_two_devices_pull_from_one_update(backend, memory):
    variables = {"STANDIN_DEVICES": 2}
    env = environment(backend, variables=variables, chunk_size="64K", min_gpu_bytes=0)
    (record,) = run("two_devices", env, cipher="AES-128-GCM", size=512 * KIB, memory=memory)
    assert_right_on_gpu(record)
    assert record["gpu_updates"] == 1
    assert record["first"] > 0
    assert record["second"] > 0
