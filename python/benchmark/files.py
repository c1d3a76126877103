"""A cached encrypted file into GPU memory. CUDA is already started; transfers are included."""

import argparse
import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

import gpucrypt
from benchmark import measure
from benchmark.measure import KEY, MIB, PIECE
from gpucrypt._memory import locate
from gpucrypt._reader import default_threads
from gpucrypt._segments import DEFAULT_BATCH


class Loaders:
    def __init__(self, folder: Path, size: int) -> None:
        self._plain, self._sealed, self._size = folder / "plain", folder / "sealed", size
        with self._plain.open("wb") as plain, gpucrypt.EncryptedWriter(self._sealed, KEY) as sealed:
            for piece in measure.pieces(size):
                plain.write(piece)
                sealed.write(piece)
        self._provider = gpucrypt.default_provider()
        self._memory = self._provider._memory
        self._array = self._provider.device_buffer(size)
        self._target = locate(self._array)
        self._host = self._provider.pinned_buffer(PIECE)

    def ours(self, threads: int, batch: int) -> None:
        with gpucrypt.EncryptedReader(self._sealed, KEY, threads=threads, batch=batch) as reader:
            reader.readinto(self._array)

    def unencrypted(self, threads: int, batch: int) -> None:
        """The reader's threads and pinned buffers, with a copy in place of the cipher."""
        step = batch * MIB
        offsets = itertools.count(0, step)

        def work(descriptor: int) -> None:
            with self._memory.staging(step, pinned=True) as buffer:
                while count := os.preadv(descriptor, [buffer], offset := next(offsets)):
                    self._memory.copy(self._target.part(offset, count), locate(buffer[:count]))

        with self._plain.open("rb") as file, ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, [file.fileno()] * threads))

    def with_cryptography(self) -> None:
        """One thread decrypts each segment into pinned memory and copies it."""
        buffer, done, file_size = memoryview(bytearray(MIB)), 0, self._sealed.stat().st_size
        with self._sealed.open("rb", buffering=0) as file:
            header = file.read(40)
            cipher = AESGCM(HKDF(hashes.SHA256(), 32, header[1:33], b"").derive(KEY))
            for index in range(-(-file_size // MIB)):
                count = file.readinto(buffer if index else buffer[:-40])
                nonce = header[33:] + index.to_bytes(4, "big") + bytes([file.tell() == file_size])
                out = self._host[: count - 16]
                cipher.decrypt_into(nonce, buffer[:count], None, out)
                self._memory.copy(self._target.part(done, len(out)), locate(out))
                done += len(out)

    def checked(self, load: Callable[[], None]) -> measure.Timed:
        def run() -> float:
            self._clear()
            elapsed = measure.seconds(load)
            for offset in range(0, self._size, PIECE):
                size = min(PIECE, self._size - offset)
                self._memory.copy(locate(self._host), self._target.part(offset, size))
                measure.check_piece(self._host[:size], offset)
            return elapsed

        return run

    def _clear(self) -> None:
        self._host[:] = bytes(PIECE)
        for offset in range(0, self._size, PIECE):
            zeros = locate(self._host[: self._size - offset])
            self._memory.copy(self._target.part(offset, zeros.size), zeros)


def run(arguments: argparse.Namespace, folder: Path) -> None:
    if not measure.has_gpu("loading a file into GPU memory"):
        return
    provider, threads, size = gpucrypt.default_provider(), default_threads(), arguments.file_size
    loaders = Loaders(folder, size)
    ours = loaders.checked(functools.partial(loaders.ours, threads, DEFAULT_BATCH))
    before, first = provider.counters(), ours()
    contenders = {
        f"EncryptedReader, {threads} threads": ours,
        "the same loader on an unencrypted file": loaders.checked(
            functools.partial(loaders.unencrypted, threads, DEFAULT_BATCH)
        ),
        "cryptography and a copy, 1 thread": loaders.checked(loaders.with_cryptography),
    }
    title = f"A cached file into the memory of GPU {provider.devices()[0]}"
    measure.report(title, size, measure.interleave(contenders, arguments.repeats))
    measure.report_share(before, provider.counters())
    print(f"  our first load, which also pins its buffers: {size / first / 1e9:.2f} GB/s")
    if arguments.sweep:
        _sweep(loaders, size)


def _sweep(loaders: Loaders, size: int) -> None:
    print("  threads, batch: GB/s of ours / unencrypted (best of 2, output not checked)")
    for threads, batch in itertools.product((8, 16), (2, 4, 8, 16)):
        loads = (functools.partial(f, threads, batch) for f in (loaders.ours, loaders.unencrypted))
        ours, plain = (size / min(map(measure.seconds, [load] * 2)) / 1e9 for load in loads)
        print(f"  {threads:7}, {batch:5}: {ours:.1f} / {plain:.1f}", flush=True)
