"""Reads on another thread, as a model's load makes them."""

import io
import threading
import time
from concurrent.futures import CancelledError

import pytest

import gpucrypt
from gpucrypt import _read_queue
from gpucrypt._libfiles import HOST
from gpucrypt._memory import locate
from support.ciphers import MIB, pattern

KEY = bytes(range(32))


class Slow(io.BytesIO):
    """Each read says that it has begun, and waits to be let through."""

    def __init__(self, data):
        super().__init__(data)
        self.begun, self.may_go, self.delay = threading.Event(), threading.Event(), 0
        self.reads = 0
        self.may_go.set()

    def read(self, size):
        self.begun.set()
        assert self.may_go.wait(60)
        time.sleep(self.delay)
        self.reads += 1
        return super().read(size)


class Reads:
    def __init__(self, provider, size):
        self.data, self.memory, stored = pattern(size), bytearray(size), io.BytesIO()
        with gpucrypt.EncryptedWriter(stored, KEY, provider=provider) as writer:
            writer.write(self.data)
        self.file = Slow(stored.getvalue())
        self.reader = gpucrypt.EncryptedReader(self.file, KEY, batch=1, provider=provider)
        self.file.begun.clear()
        self.queue = _read_queue.ReadQueue(HOST)

    def add(self, start, size):
        address = locate(self.memory).address + start
        return self.queue.add({self.reader: [(start, size, address)]}, self.memory)

    def add_behind_one_in_progress(self, starts):
        self.file.may_go.clear()
        reads = [self.add(0, MIB)]
        assert self.file.begun.wait(60)
        reads += [self.add(start, MIB) for start in starts]
        self.file.may_go.set()
        return reads


def test_one_call_takes_all_that_is_waiting(provider, monkeypatch):
    reads, calls, read = Reads(provider, 4 * MIB), [], _read_queue.read_ranges

    def watch(ranges, *arguments, **options):
        calls.append(len(ranges[reads.reader]))
        read(ranges, *arguments, **options)

    monkeypatch.setattr(_read_queue, "read_ranges", watch)
    for each in reads.add_behind_one_in_progress([MIB, 2 * MIB, 3 * MIB]):
        each.result()
    reads.queue.close()
    assert calls == [1, 3] and reads.memory == reads.data


def test_damage_fails_every_read_that_it_may_have_left_unfinished(provider):
    reads = Reads(provider, 8 * MIB)
    reads.file.getbuffer()[2 * MIB + 5] ^= 1
    first, *others = reads.add_behind_one_in_progress([2 * MIB, 5 * MIB])
    first.result()
    others[-1].exception()
    for each in [*others, reads.add(6 * MIB, 1)]:
        with pytest.raises(gpucrypt.AuthenticationError):
            each.result()
    reads.queue.close()


def test_closing_stops_a_long_read(provider):
    reads = Reads(provider, 40 * MIB)
    reads.file.delay = 0.2
    read = reads.add(0, 40 * MIB)
    assert reads.file.begun.wait(60)
    reads.queue.close()
    with pytest.raises(CancelledError):
        read.result()
    assert reads.file.reads < 40
