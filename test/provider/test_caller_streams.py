"""Work is ordered after the caller's stream, and the caller's own memory serves."""

import ctypes

import pytest

from provider.lists import List
from provider.streams import Stream
from provider.subjects import sample
from support import evp
from support.ciphers import BY_NAME, KIB

SIZE = 300 * KIB


@pytest.fixture(params=[False, True], ids=["own_stream", "default_stream"])
def stream(request):
    with Stream(default=request.param) as stream:
        yield stream


def start(case, stream, source, target):
    context = case.start(evp.ours("gpu"))
    context.set_memory(source.kind, target.kind)
    context.set({evp.STREAM: stream.handle.value or 0})
    return context


@pytest.mark.parametrize(
    "sides", [("device", "device"), ("device", "host"), ("pinned", "device")], ids="-to-".join
)
def test_input_that_the_stream_has_yet_to_write(stream, sides):
    gpu, case = evp.ours("gpu"), sample(BY_NAME["AES-128-CBC"], SIZE, encrypt=False)
    origin = gpu.buffer("device", case.source)
    source, target = (gpu.buffer(kind, SIZE) for kind in sides)
    context = start(case, stream, source, target)
    stream.copy_late(source, origin)
    context.update_at(target.address, source.address, SIZE)
    case.check(target.read())


def test_output_that_the_stream_has_yet_to_read(stream):
    gpu, case = evp.ours("gpu"), sample(BY_NAME["AES-256-GCM"], SIZE, encrypt=False)
    source, target = gpu.buffer("host", case.source), gpu.buffer("device", bytes(SIZE))
    saved = gpu.buffer("device", SIZE)
    context = start(case, stream, source, target)
    stream.copy_late(saved, target)
    context.update_at(target.address, source.address, SIZE)
    case.check(target.read())
    assert saved.read().count(0) == SIZE


def test_a_list_waits_for_the_stream(stream):
    gpu = evp.ours("gpu")
    messages = List(gpu, BY_NAME["AES-256-GCM"], [4096, 100], False, ("device", "device"))
    origin = gpu.buffer("device", messages.source.read())
    messages.source.write(bytes(origin.size))
    messages.context.set({evp.STREAM: stream.handle.value or 0})
    stream.copy_late(messages.source, origin)
    messages.run()
    messages.check()


@pytest.mark.gpu
def test_memory_and_a_stream_from_the_cuda_runtime():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    case = sample(BY_NAME["AES-256-GCM"], SIZE + 5, encrypt=False)
    stream, size = cupy.cuda.Stream(non_blocking=True), len(case.source)
    source, target = cupy.cuda.alloc_pinned_memory(size), cupy.empty(size + 3, cupy.uint8)[3:]
    ctypes.memmove(source.ptr, case.source, size)
    context = case.start(evp.ours("gpu"))
    context.set_memory("pinned", "device")
    context.set({evp.STREAM: stream.ptr})
    with evp.ours("gpu").counting() as grown:
        context.update_at(target.data.ptr, source.ptr, size)
    case.finish(context)
    case.check(target.get(stream).tobytes())
    assert (grown["gpu_bytes"], grown["staged_bytes"]) == (size, 0)
