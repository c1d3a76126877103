"""copy_many(), and which GPUs the allocator starts."""

import ctypes

import pytest

from provider.child import in_child
from provider.streams import Stream
from support import evp
from support.ciphers import pattern
from support.libcrypto import OCTET_PTR, OpenSSLError, check, crypto, param, params

_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t


def copy_many(copies, device=0, stream=None):
    library, table = evp.ours("gpu"), ctypes.c_void_p()
    asked = params({"copy_calls": param("copy_calls", OCTET_PTR, table)})
    check(crypto.OSSL_PROVIDER_get_params(library.provider, asked))
    kind = ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, ctypes.c_int, _POINTER, _SIZE, _POINTER)
    call = kind(_POINTER.from_address(table.value).value)
    array = (_SIZE * 3 * len(copies))(*copies)
    check(call(ctypes.addressof(library.allocator), device, array, len(copies), stream))


@pytest.mark.parametrize("device", [0, -1])
@pytest.mark.parametrize("kind", ["host", "pinned", "device"])
def test_neighbours_gaps_and_zeros(kind, device):
    gpu, data = evp.ours("gpu"), pattern(100)
    source, target = gpu.buffer(kind, data), gpu.buffer("device", b"x" * 100)
    places = [(0, 10, 5), (5, 15, 7), (12, 22, 0), (12, 50, 8), (20, None, 4), (24, None, 6)]
    copy_many(
        [
            (target.address + to, 0 if at is None else source.address + at, n)
            for to, at, n in places
        ],
        device,
    )
    assert target.read() == data[10:22] + data[50:58] + bytes(10) + b"x" * 70


@pytest.mark.parametrize("kind", ["pinned", "device"])
def test_more_scattered_copies_than_a_launch_holds_at_every_alignment(kind):
    sizes = [1, 15, 16, 17, 511, 512, 513, 1024, 8192, 20_001] * 15
    gpu, data = evp.ours("gpu"), pattern(30_000)
    expected, copies = bytearray(b"x" * (sum(sizes) + 16 * len(sizes))), []
    source, target = gpu.buffer(kind, data), gpu.buffer("device", bytes(expected))
    to = 0
    for index, size in enumerate(sizes):
        to += -to % 16 if index % 3 == 0 else index % 16
        at = index if index % 6 else 0
        expected[to : to + size] = data[at : at + size]
        copies.append((target.address + to, source.address + at, size))
        to += size
    copy_many(copies)
    assert target.read() == expected


@pytest.mark.gpu  # the stand-in aborts at such a copy
def test_a_copy_past_the_end_among_many_is_refused_and_the_gpu_goes_on():
    gpu = evp.ours("gpu")
    source, target = gpu.buffer("device", b"abcdef"), gpu.buffer("device", b"xxxxxx")
    copies = [(target.address + n, source.address + 4 - n, 1) for n in (0, 2, 4)]
    with pytest.raises(OpenSSLError):
        copy_many([*copies, (target.address + 5, source.address, 3 << 20)])
    copy_many(copies)
    assert target.read() == b"excxax"


def test_it_waits_for_the_stream_even_with_nothing_to_copy():
    gpu = evp.ours("gpu")
    source, target = gpu.buffer("device", b"new"), gpu.buffer("device", b"old")
    with Stream() as stream:
        stream.copy_late(target, source)
        copy_many([], stream=stream.handle)
        assert target.read() == b"new"
    with pytest.raises(OpenSSLError, match="there is no GPU 99"):
        copy_many([], 99)


@pytest.mark.standin
@pytest.mark.parametrize(
    ("kind", "wrong", "started", "launched"),
    [
        ("device", -1, None, [True, False, False]),
        ("pinned", -1, None, [True, False, False]),
        ("device", 0, None, [True, True, False]),
        ("pinned", -1, 2, [False, False, True]),
    ],
)
def test_the_plain_allocator_starts_only_the_gpu_that_it_uses(kind, wrong, started, launched):
    assert in_child("gpus_tested_for", kind, wrong, started, device="standin") == launched
