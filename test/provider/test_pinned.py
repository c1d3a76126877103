"""Memory that the caller pinned goes to the GPU with no staging copy."""

import pytest

from provider.child import in_child
from provider.subjects import ONE_OF_EACH_KIND, both_directions, each_cipher, sample
from support import evp
from support.ciphers import MIB
from support.evp import CHUNK_SIZE

SIZE = 3 * CHUNK_SIZE + 48
PARALLEL = [cipher for cipher in ONE_OF_EACH_KIND if not cipher.is_serial(encrypt=True)]


def run(library, case, source, target):
    context = case.start(library)
    with library.counting() as grown:
        assert context.update_at(target.address, source.address, source.size) == source.size
    case.check(target.read())
    case.finish(context)
    return grown


@each_cipher()
@both_directions
@pytest.mark.parametrize("offsets", [(0, 0), (3, 9), (0,), (5,)], ids=str)
def test_pinned_memory_is_not_staged(cipher, encrypt, offsets):
    """One offset means in place."""
    library, case = evp.ours("gpu"), sample(cipher, SIZE, encrypt)
    buffers = [library.buffer("pinned", case.source, offset) for offset in offsets]
    grown = run(library, case, buffers[0], buffers[-1])
    serial = cipher.is_serial(encrypt)
    assert (grown["gpu_bytes"], grown["staged_bytes"]) == (0 if serial else SIZE, 0)


@each_cipher(ONE_OF_EACH_KIND)
@pytest.mark.parametrize(
    "kinds", [("pinned", "host"), ("host", "pinned"), ("host", "host")], ids=str
)
def test_ordinary_memory_on_either_side_is_staged(cipher, kinds):
    library, case = evp.ours("gpu"), sample(cipher, SIZE, encrypt=False)
    grown = run(
        library, case, library.buffer(kinds[0], case.source), library.buffer(kinds[1], SIZE)
    )
    assert grown["gpu_bytes"] == grown["staged_bytes"] == SIZE
    assert grown["gpu_launches"] >= SIZE // CHUNK_SIZE
    assert grown["gpu_updates"] == 1


@each_cipher(PARALLEL)
@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_auto_sends_pinned_memory_to_the_gpu_and_cpu_does_not(cipher, backend):
    case = sample(cipher, 4 * MIB, encrypt=True)
    buffer = evp.ours("gpu").buffer("pinned", case.source)
    grown = run(evp.ours(backend), case, buffer, buffer)
    assert (grown["gpu_bytes"] > 0) == (backend == "auto"), grown
    assert grown["staged_bytes"] == 0


def test_a_slot_pins_its_buffer_only_once_it_has_to_stage():
    one_slot, unstaged, staged = in_child(
        "pinned_bytes_after_updates_from",
        "pinned",
        "host",
        backend="gpu",
        chunk_size="64K",
        threads=1,
    )
    assert one_slot < unstaged < 1.5 * one_slot and staged == unstaged + one_slot
