"""Many independent messages in one call."""

import ctypes
import random

import pytest

from provider.child import in_child
from provider.lists import List
from provider.subjects import (
    ONE_OF_EACH_KIND,
    both_directions,
    each_cipher,
    each_subject,
    named,
    pieces,
    sample,
)
from support import evp
from support.ciphers import BY_NAME, KIB, MIB, assert_same
from support.evp import CHUNK_SIZE
from support.libcrypto import OpenSSLError
from support.machine import has_real_gpu
from support.messages import NOT_RUN, OK

GCM = BY_NAME["AES-256-GCM"]
SIZES = (0, 16, 1, 4096, 0, 255, 33, 8 * KIB + 7, 256, 272, 1000, 48, 15, 4096, 17, 0)
# Messages that fill a chunk exactly, span several, and follow one that does
LARGE_SIZES = (CHUNK_SIZE, 100, 2 * CHUNK_SIZE + 57, 0, CHUNK_SIZE - 16, 32)
HOST = ("host", "host")
KINDS = [
    ("host",),
    ("pinned",),
    ("device",),
    ("pinned", "pinned"),
    ("device", "device"),
    ("host", "device"),
    ("pinned", "device"),
    ("device", "host"),
    ("device", "pinned"),
]


def run_and_check(messages, backend):
    grown = messages.run()
    messages.check()
    assert grown["gpu_bytes"] + grown["cpu_bytes"] == messages.size
    if backend != "auto":
        assert grown[f"{backend}_bytes"] == messages.size
    return grown


@each_subject()
@both_directions
def test_lists_in_host_memory(subject, encrypt):
    for sizes in (SIZES, LARGE_SIZES):
        run_and_check(List(subject.library, subject.cipher, sizes, encrypt, HOST), subject.backend)


@each_cipher(ONE_OF_EACH_KIND)
@both_directions
@pytest.mark.parametrize("kinds", KINDS, ids="-to-".join)
def test_every_kind_of_memory(cipher, encrypt, kinds):
    # The stand-in takes seconds over a long stream of serial DES, which travels as serial AES does.
    is_slow = cipher.is_des and cipher.is_serial(encrypt) and not has_real_gpu()
    large = () if is_slow and kinds != ("device",) else LARGE_SIZES
    for sizes, gap in ((SIZES + large, 3), ([4 * KIB] * 40, 0)):
        run_and_check(List(evp.ours("gpu"), cipher, sizes, encrypt, kinds, gap=gap), "gpu")


@each_subject(named("AES-128-CBC", "AES-256-CBC", "AES-192-CFB"))
@pytest.mark.parametrize("kinds", [HOST, ("host",)], ids="-to-".join)
def test_serial_messages_side_by_side(subject, kinds):
    """Neighbours under one key run together, whatever their lengths."""
    rng = random.Random(1)
    sizes = [rng.choice((0, 7, 16, 48, 48, 48, 48, 53, 1000)) for _ in range(203)]
    indices = [key for key in range(len(sizes)) for _ in range(rng.randint(1, 9))][: len(sizes)]
    messages = List(subject.library, subject.cipher, sizes, True, kinds, key_indices=indices)
    run_and_check(messages.with_keys(indices), subject.backend)


@each_cipher(ONE_OF_EACH_KIND)
@pytest.mark.parametrize("sizes", [[4096] * 40, [48, 16, 0, 32, 8, 8, 64, 0, 0, 16, 160] * 3])
def test_pinned_messages_with_a_tags_room_between_them(cipher, sizes):
    messages = List(evp.ours("gpu"), cipher, sizes, False, ("pinned", "device"), gap=16)
    grown = run_and_check(messages, "gpu")
    assert grown["staged_bytes"] == 0 or len(set(sizes)) > 1


def test_a_crowd_of_pinned_serial_messages_reaches_the_gpu_by_default():
    evp.ours("gpu").get("devices")  # starts it
    cipher, sizes = BY_NAME["AES-128-CBC"], [KIB] * 5000
    messages = List(evp.ours("auto"), cipher, sizes, True, ("pinned",), gap=0)
    assert run_and_check(messages, "auto")["gpu_bytes"] > 0


@each_cipher(ONE_OF_EACH_KIND)
def test_adjacent_pinned_messages_share_launches_with_no_staging(cipher):
    messages = List(evp.ours("gpu"), cipher, [4 * KIB] * 64, True, ("pinned", "pinned"), gap=0)
    grown = run_and_check(messages, "gpu")
    assert grown["staged_bytes"] == 0
    assert grown["gpu_launches"] <= 8


@each_cipher(ONE_OF_EACH_KIND)
@pytest.mark.parametrize(
    ("backend", "kinds"),
    [("cpu", HOST), ("auto", HOST), ("gpu", HOST), ("auto", ("device",))],
    ids=str,
)
def test_more_messages_than_a_launch_holds(cipher, backend, kinds):
    sizes = [16 * (index % 5) for index in range(1500)]
    run_and_check(List(evp.ours(backend), cipher, sizes, False, kinds), backend)


@pytest.mark.parametrize(("backend", "kinds"), [("cpu", HOST), ("auto", ("device",))], ids=str)
def test_a_list_so_long_that_threads_share_its_checking(backend, kinds):
    sizes = [16 * (index % 3) for index in range(13000)]
    run_and_check(List(evp.ours(backend), BY_NAME["AES-128-CBC"], sizes, True, kinds), backend)

    faulty = List(evp.ours(backend), BY_NAME["AES-128-CBC"], sizes, True, kinds)
    for index in (9001, 12999):
        faulty.list.messages[index].iv = None
    with pytest.raises(OpenSSLError, match="message 9001 has no IV"):
        faulty.run()
    assert faulty.statuses == [NOT_RUN] * len(sizes)


@each_subject(ONE_OF_EACH_KIND)
@both_directions
@pytest.mark.parametrize("sizes", [[], [0, 0]], ids=str)
def test_nothing_to_do(subject, encrypt, sizes):
    messages = List(subject.library, subject.cipher, sizes, encrypt, HOST)
    for index in range(len(sizes)):
        messages.list.messages[index].source = messages.list.messages[index].target = None
    run_and_check(messages, subject.backend)


@each_subject([GCM])
@both_directions
@pytest.mark.parametrize(("iv_length", "tag_length"), [(1, 1), (8, 12), (16, 4), (128, 15)])
def test_iv_and_tag_lengths(subject, encrypt, iv_length, tag_length):
    lengths = {"iv_length": iv_length, "tag_length": tag_length}
    run_and_check(List(subject.library, GCM, SIZES, encrypt, HOST, **lengths), subject.backend)


@pytest.mark.parametrize(
    ("backend", "kinds"),
    [("cpu", HOST), ("auto", ("host",)), ("gpu", HOST), *(("gpu", kinds) for kinds in KINDS)],
    ids=str,
)
def test_bad_tags_are_reported_by_index_and_their_output_zeroed_or_put_back(backend, kinds):
    messages = List(evp.ours(backend), GCM, SIZES + LARGE_SIZES, False, kinds)
    forged = (0, 2, 7, len(SIZES) + 2, len(SIZES) + 5)
    for index in forged:
        messages.forge_tag(index)
    with pytest.raises(OpenSSLError) as failure:
        messages.run()
    assert failure.value.reasons
    messages.check(forged)


@pytest.mark.parametrize(("backend", "kind"), [("cpu", "host"), ("gpu", "host"), ("gpu", "device")])
def test_forgeries_in_place_and_apart_in_one_keyed_list(backend, kind):
    indices = [2, 0, 1]
    messages = List(evp.ours(backend), GCM, [100] * 3, False, (kind, kind), key_indices=indices)
    listed, before = messages.list.messages, messages.source.read()
    listed[0].target = listed[0].source
    messages.forge_tag(0)
    messages.forge_tag(2)
    with pytest.raises(OpenSSLError, match="message 0 failed authentication, and 1 more"):
        messages.with_keys(indices).run()
    assert messages.source.read() == before
    assert (
        messages.target.read()[103:]
        == messages.cases[1].expected + b"\xa5" * 3 + bytes(100) + b"\xa5" * 3
    )


@pytest.mark.standin
@pytest.mark.parametrize(
    ("sizes", "encrypt", "kinds"),
    [([4096], True, ["device"]), ([100], False, HOST), ([0, 17, 600], False, ["pinned"])],
    ids=str,
)
def test_the_gpu_finishes_the_tags_even_of_one_message(sizes, encrypt, kinds):
    names = in_child("kernels_of_a_gcm_list", sizes, encrypt, kinds, device="standin")
    assert any("batch" in name for name in names), names


@both_directions
@pytest.mark.parametrize("kinds", [HOST, ("device",)], ids=str)
@pytest.mark.parametrize("aad_size", [1025, CHUNK_SIZE // 40, 2 * CHUNK_SIZE])
def test_aad_on_both_sides_of_what_a_launch_holds(encrypt, kinds, aad_size):
    sizes = [100, 0, 4096]
    messages = List(evp.ours("gpu"), GCM, sizes, encrypt, kinds, aad_size=aad_size)
    run_and_check(messages, "gpu")


@each_subject(ONE_OF_EACH_KIND)
@both_directions
def test_the_contexts_own_message_is_left_as_it_was(subject, encrypt):
    messages = List(subject.library, subject.cipher, SIZES, encrypt, HOST)
    case = sample(subject.cipher, 300, encrypt, key=messages.cases[0].key)
    head, tail = pieces(case.source, [37])
    messages.context = case.start(subject.library)
    output = messages.context.update(head)
    run_and_check(messages, subject.backend)
    case.check(output + messages.context.update(tail))
    case.finish(messages.context)


@pytest.mark.parametrize("rows", [(1, 2, 3), (0, 2, 4), (5, 5, 6)], ids=str)
def test_an_output_may_not_be_a_neighbours_data(backend, rows):
    messages = List(evp.ours(backend), GCM, [64] * 7, True, ("host",), gap=0)
    messages.list.count = len(rows)
    for index, row in enumerate(rows):
        messages.list.messages[index].target = messages.source.address + 64 * row
    assert_refused(messages)


def assert_refused(messages):
    """Nothing has run, and no status says that it has."""
    before = messages.target.read()
    with pytest.raises(OpenSSLError) as failure:
        messages.run()
    assert failure.value.reasons
    assert_same(messages.target.read(), before)
    assert OK not in messages.statuses


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("AES-128-ECB", "length", 17),
        ("DES-EDE3-CBC", "length", 12),
        ("AES-128-CBC", "iv", None),
        ("AES-128-CTR", "iv", None),
        ("AES-128-CTR", "source", None),
        ("AES-128-CTR", "target", None),
        ("AES-256-GCM", "iv", None),
        ("AES-256-GCM", "tag", None),
        ("AES-256-GCM", "aad", None),
        ("AES-256-GCM", "length", 2**36 - 31),
        ("AES-256-GCM", "length", 2**64 - 1),
    ],
)
def test_one_bad_message_stops_the_whole_list(backend, name, field, value):
    messages = List(evp.ours(backend), BY_NAME[name], [64] * 3, True, HOST)
    messages.list.messages[2].aad, messages.list.messages[2].aad_length = b"aad", 3
    setattr(messages.list.messages[2], field, value)
    assert_refused(messages)
    assert messages.statuses == [NOT_RUN] * 3


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("AES-128-CBC", "iv_length", 8),
        ("DES-EDE3-CBC", "iv_length", 16),
        ("AES-128-CTR", "iv_length", 12),
        ("AES-256-GCM", "iv_length", 0),
        ("AES-256-GCM", "iv_length", 129),
        ("AES-256-GCM", "tag_length", 0),
        ("AES-256-GCM", "tag_length", 17),
    ],
)
def test_bad_lengths_of_the_list(backend, name, field, value):
    messages = List(evp.ours(backend), BY_NAME[name], [64] * 3, True, HOST)
    setattr(messages.list, field, value)
    assert_refused(messages)
    assert messages.statuses == [NOT_RUN] * 3


@each_subject(named("AES-128-CBC", "AES-256-GCM"))
def test_a_list_needs_a_key(subject):
    messages = List(subject.library, subject.cipher, [64], True, HOST)
    messages.context = subject.context()
    assert_refused(messages)


def test_a_message_may_not_partly_overlap_itself(backend):
    messages = List(evp.ours(backend), BY_NAME["AES-128-CTR"], [64], True, ("host",), gap=16)
    messages.list.messages[0].target += 16
    assert_refused(messages)


@pytest.mark.parametrize("side", ["source", "target"])
def test_one_pointer_of_the_wrong_kind(side):
    gpu = evp.ours("gpu")
    messages, stray = List(gpu, GCM, [64] * 3, True, ("device", "device")), gpu.buffer("host", 64)
    setattr(messages.list.messages[1], side, stray.address)
    assert_refused(messages)


def test_a_malformed_parameter(backend):
    messages = List(evp.ours(backend), GCM, [64], True, HOST)
    image = bytes(messages.list)
    no_array = bytes(ctypes.sizeof(ctypes.c_void_p)) + image[ctypes.sizeof(ctypes.c_void_p) :]
    for value in (image[:-1], image + b"x", b"", 1, no_array):
        with pytest.raises(OpenSSLError):
            messages.context.set({evp.MESSAGES: value})
    assert OK not in messages.statuses


def test_lengths_whose_sum_wraps_round(backend):
    messages = List(evp.ours(backend), BY_NAME["AES-128-CTR"], [16] * 512, True, HOST)
    for index in range(512):
        message = messages.list.messages[index]
        # Neighbours lie apart, or their overlap would be the fault.
        message.source = message.target = (1 + index % 2) << 56
        message.length = 2**55
    with pytest.raises(OpenSSLError, match="longer than any memory"):
        messages.run()


@both_directions
def test_long_and_short_gcm_messages_mix(backend, encrypt):
    sizes = [100, MIB + 16, 0, 7, 2 * MIB + 1, 4096]
    run_and_check(List(evp.ours(backend), BY_NAME["AES-256-GCM"], sizes, encrypt, HOST), backend)
