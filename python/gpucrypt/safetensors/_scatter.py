"""Decrypts ranges of a file into separate tensors, in one pass that reads each segment once.

A segment is authenticated whole. One that lies inside a tensor is decrypted straight into it. The
others go to a scratch tensor on the same device, and the parts that are wanted are copied out:

    tensors     |            a            | b | c |         d         |
    segments  |       |       |       |       |       |       |       |
    go to      scratch    a       a    scratch scratch    d       d
"""

from collections.abc import Iterable

from gpucrypt._memory import Region, locate
from gpucrypt._reader import EncryptedReader
from gpucrypt.safetensors._frameworks import Framework, Tensor

LARGEST_SCRATCH = 64 << 20


def scatter(
    reader: EncryptedReader, framework: Framework, targets: Iterable[tuple[int, Tensor]]
) -> None:
    """Fills each raw tensor from its position in the plaintext. The positions must ascend."""
    batch = _Batch(reader)
    for position, raw in targets:
        batch.add(position, raw)
        if batch.scratch_size >= LARGEST_SCRATCH:
            batch.run(framework)
            batch = _Batch(reader)
    batch.run(framework)
    framework.wait()


class _Batch:
    """The targets that share one scratch tensor."""

    def __init__(self, reader: EncryptedReader) -> None:
        self._reader = reader
        self._direct: list[tuple[range, Region]] = []
        self._shared: list[range] = []  # the runs of segments in the scratch, back to back
        self._shared_end = 0  # where in the plaintext the last of them ends
        self._copies: list[tuple[Tensor, int, int]] = []  # a target, and its range in the scratch
        self.scratch_size = 0

    def add(self, start: int, raw: Tensor) -> None:
        stop = start + raw.shape[0]
        whole = self._reader._whole_segments(start, stop) if stop > self._shared_end else None
        if not whole:
            self._share(start, stop, raw)
            return
        first, size = self._reader._span(whole)
        self._direct.append((whole, locate(raw).part(first - start, size)))
        if start < first:
            self._share(start, first, raw[: first - start])
        if first + size < stop:
            self._share(first + size, stop, raw[first + size - start :])

    def run(self, framework: Framework) -> None:
        scratch = framework.empty((self.scratch_size,), framework.dtype("U8"))
        runs, room, offset = self._direct, locate(scratch), 0
        for run in self._shared:
            size = self._reader._span(run)[1]
            runs.append((run, room.part(offset, size)))
            offset += size
        framework.wait()
        self._reader._read_whole(sorted(runs, key=lambda run: run[0].start))
        for target, start, stop in self._copies:
            framework.copy(target, scratch[start:stop])

    def _share(self, start: int, stop: int, target: Tensor) -> None:
        if stop > self._shared_end:
            segment_of = self._reader._layout.segment_of
            run = range(segment_of(max(start, self._shared_end)), segment_of(stop - 1) + 1)
            first, size = self._reader._span(run)
            self._shared_end = first + size
            self.scratch_size += size
            if self._shared and self._shared[-1].stop == run.start:
                run = range(self._shared.pop().start, run.stop)
            self._shared.append(run)
        shift = self.scratch_size - self._shared_end
        self._copies.append((target, start + shift, stop + shift))
