"""Every kernel with its alignments and edges, in few enough launches for compute-sanitizer."""

import pytest

from provider.lists import List
from provider.subjects import both_directions, each_cipher, sample
from support import evp
from support.ciphers import KIB
from support.evp import CHUNK_SIZE

pytestmark = pytest.mark.kernels
# Around a block, a thread's 32 DES blocks, a warp's share and a thread block's
EDGES = (0, 1, 8, 15, 16, 17, 248, 256, 264, 511, 512, 528, 4095, 4096, 8 * KIB, 8 * KIB + 24)


def run_update(case, kinds, offsets):
    gpu = evp.ours("gpu")
    buffers = [gpu.buffer(k, case.source, at) for k, at in zip(kinds, offsets, strict=True)]
    source, target = buffers[0], buffers[-1]
    context = case.start(gpu)
    context.set_memory(source.kind, target.kind)
    with gpu.counting() as grown:
        context.update_at(target.address, source.address, source.size)
    case.check(target.read(), (kinds, offsets))
    case.finish(context)
    assert (grown["gpu_bytes"], grown["cpu_bytes"]) == (source.size, 0)


@each_cipher()
@both_directions
def test_one_stream(cipher, encrypt):
    serial = cipher.is_serial(encrypt)
    case = sample(cipher, (KIB if serial else 66 * KIB) + 27, encrypt)
    for offsets in ((0, 0), (4, 8), (1, 14), (0,), (7,)):
        run_update(case, ["device"] * len(offsets), offsets)
    if not serial:
        run_update(sample(cipher, CHUNK_SIZE + 48, encrypt), ["host"], [1])


@each_cipher()
@both_directions
def test_many_messages(cipher, encrypt):
    for kinds, gap in ((("device", "device"), 1), (("device",), 0), (("host", "host"), 3)):
        messages = List(evp.ours("gpu"), cipher, EDGES * 3, encrypt, kinds, gap=gap)
        assert messages.run()["gpu_bytes"] == messages.size
        messages.check()
