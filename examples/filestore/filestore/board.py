"""Shares each worker's counters with the others, for the status page."""

import contextlib
import fcntl
import json
import os
import threading
from collections.abc import Iterator
from typing import Any

import gpucrypt

_SLOT_SIZE = 16384


class Board:
    """Made before the fork. It lies in memory, so a full disk doesn't stop it."""

    def __init__(self) -> None:
        self._file = os.memfd_create("filestore-board")
        self._thread_lock = threading.Lock()
        self._slots: dict[int, int] = {}  # the master's record of who has which slot
        self._slot = 0
        self._devices: list[str] = []

    def reserve(self, worker: int) -> None:
        """In the master, just before it forks the worker."""
        self._slot = min(set(range(len(self._slots) + 1)) - set(self._slots.values()))
        self._slots[worker] = self._slot

    def release(self, worker: int) -> None:
        """In the master, once the worker has gone."""
        if worker in self._slots:
            self._write(self._slots.pop(worker), b"")

    def join(self, devices: list[str]) -> None:
        self._devices = devices
        self.publish()

    def publish(self) -> None:
        provider = gpucrypt.default_provider()
        with self._thread_lock:  # so that no older reading lands on a newer one
            report = {
                "pid": os.getpid(),
                "devices": self._devices,
                **provider.gpu_state()._asdict(),
                "counters": provider.counters(),
            }
            self._write(self._slot, json.dumps(report).encode())

    def read(self) -> list[dict[str, Any]]:
        with self._thread_lock, self._process_lock():
            data = os.pread(self._file, os.fstat(self._file).st_size, 0)
        slots = (data[at : at + _SLOT_SIZE].strip(b" \0") for at in range(0, len(data), _SLOT_SIZE))
        return [json.loads(slot) for slot in slots if slot]

    def _write(self, slot: int, report: bytes) -> None:
        with self._process_lock():
            os.pwrite(self._file, report.ljust(_SLOT_SIZE), slot * _SLOT_SIZE)

    @contextlib.contextmanager
    def _process_lock(self) -> Iterator[None]:
        fcntl.lockf(self._file, fcntl.LOCK_EX)  # the kernel drops it if its holder is killed
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)
