"""The command starts no more threads than its cgroup's CPU quota can run."""

import os

import pytest
from cli.helpers import PIECE, RAW_CTR, stock_enc, with_fault

from support import paths, process

QUOTA = 'mount -t tmpfs none /sys/fs/cgroup && echo "$0" >/sys/fs/cgroup/cpu.max && exec "$@"'


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_quota_of_one_core_starts_no_thread():
    def under(quota, *command, **arguments):
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c", QUOTA, quota]
        return process.run([*private, *command], check=False, **arguments)

    if under("max", "true").returncode != 0:
        pytest.skip("needs a mount namespace of its own")
    data, env = bytes(3 * PIECE), with_fault("no-threads", threads="auto")
    command = (paths.COMMAND, "enc", *RAW_CTR)
    limited = under("100000 100000", *command, stdin=data, env=env)
    assert limited.stdout == stock_enc(*RAW_CTR, stdin=data)
    assert under("200000 100000", *command, stdin=data, env=env).returncode < 0
