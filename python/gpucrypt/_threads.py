"""Shares a list of tasks between the caller and as many threads as can be had."""

import collections
import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TypeVar

_MOST_DEFAULT_THREADS = 16

Task = TypeVar("Task")


def default_threads() -> int:
    return min(len(os.sched_getaffinity(0)), cores_in_quota(Path("/")))


@functools.cache
def cores_in_quota(root: Path) -> int:
    """The tightest CPU quota of our cgroup and its ancestors, in either version's layout."""
    cores = _MOST_DEFAULT_THREADS
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = PurePosixPath(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / ancestor
            match " ".join(_read(folder / file) for file in files).split():
                case [quota, period] if quota.isdigit():  # no limit is "max" or "-1"
                    cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def share(tasks: Iterable[Task], work: Callable[[Iterator[Task]], None], threads: int) -> None:
    """Calls `work` on up to `threads` threads, the caller's among them, to drain `tasks`."""
    pending = collections.deque(tasks)
    errors: list[BaseException] = []

    def take() -> Iterator[Task]:
        with contextlib.suppress(IndexError):
            while True:
                yield pending.popleft()

    def help_out() -> None:
        try:
            work(take())
        except BaseException as error:
            pending.clear()
            errors.append(error)

    helpers = []
    try:
        # A process at its limit of threads, or one that is shutting down, can start none.
        with contextlib.suppress(RuntimeError):
            for _ in range(min(threads, len(pending)) - 1):
                helper = threading.Thread(target=help_out, name="gpucrypt")
                helper.start()
                helpers.append(helper)
        if pending:
            work(take())
    finally:
        pending.clear()  # after a failure, this stops the others
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[0]
