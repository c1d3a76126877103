"""Lists with a key for each message."""

import random

import pytest

from provider.lists import List
from provider.subjects import ONE_OF_EACH_KIND, both_directions, each_cipher, each_subject, sample
from support import evp
from support.ciphers import BY_NAME, KIB, MIB
from support.evp import CHUNK_SIZE
from support.libcrypto import OpenSSLError
from support.messages import NOT_RUN

GCM = BY_NAME["AES-256-GCM"]
SIZES = (0, 16, 1, 4096, 255, CHUNK_SIZE + 57, 8 * KIB + 7, 256, 1000, 48)
INDICES = (2, 2, 0, 1, 1, 3, 0, 2, 1, 0)


def keyed(library, cipher, encrypt, kinds=("host", "host"), sizes=SIZES, indices=INDICES):
    return List(library, cipher, sizes, encrypt, kinds, key_indices=indices)


@each_subject(ONE_OF_EACH_KIND)
@both_directions
def test_each_message_has_its_key(subject, encrypt):
    messages = keyed(subject.library, subject.cipher, encrypt).with_keys(INDICES)
    grown = messages.run()
    messages.check()
    assert subject.backend == "auto" or grown[f"{subject.backend}_bytes"] == messages.size


@each_cipher()
@both_directions
def test_keys_and_data_on_the_device(cipher, encrypt):
    sizes = [size % (5 * KIB) for size in SIZES]
    messages = keyed(evp.ours("auto"), cipher, encrypt, ["device"], sizes)
    assert messages.with_keys(INDICES, "device").run()["gpu_bytes"] == messages.size
    messages.check()


@each_cipher(ONE_OF_EACH_KIND)
@both_directions
@pytest.mark.parametrize(("data", "keys"), [("device", "host"), ("host", "device")])
def test_keys_and_data_on_different_sides(cipher, encrypt, data, keys):
    sizes = [size % KIB for size in SIZES]
    messages = keyed(evp.ours("gpu"), cipher, encrypt, [data], sizes)
    assert messages.with_keys(INDICES, keys).run()["gpu_bytes"] == messages.size
    messages.check()


@each_cipher(ONE_OF_EACH_KIND)
@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_more_keys_than_a_launch_holds_need_no_indices(cipher, backend):
    rng = random.Random(1)
    sizes = [rng.randrange(16, 100) for _ in range(700)]
    messages = keyed(evp.ours(backend), cipher, False, sizes=sizes, indices=range(len(sizes)))
    assert messages.with_keys(None).run()[f"{backend}_bytes"] == messages.size
    messages.check()


def test_long_gcm_messages_that_threads_share():
    sizes, indices = (2 * MIB + 5, 100, 3 * MIB), (1, 2, 0)
    messages = keyed(evp.ours("cpu"), GCM, False, sizes=sizes, indices=indices).with_keys(indices)
    messages.forge_tag(2)
    with pytest.raises(OpenSSLError, match="message 2 failed authentication"):
        messages.run()
    messages.check(forged=[2])


@each_subject([GCM])
def test_the_contexts_own_key_and_message_are_left_alone(subject):
    case = sample(GCM, 100, encrypt=True)
    messages = keyed(subject.library, GCM, True).with_keys(INDICES)
    messages.context = case.start(subject.library)
    output = messages.context.update(case.source[:37])
    messages.run()
    messages.check()
    case.check(output + messages.context.update(case.source[37:]))
    case.finish(messages.context)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("key_count", 3, "message 5 names a key"),
        ("key_count", 0, "needs 1 to"),
        ("key_count", 2**60, "needs 1 to"),
        ("keys", None, "needs 1 to"),
        ("key_indices", None, "message 4 names a key"),
        ("key_memory", 2, "key_memory"),
        ("key_memory", 1, "not device memory"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(field, value, cause):
    messages = keyed(evp.ours("gpu"), GCM, True).with_keys(INDICES)
    setattr(messages.parameter, field, value)
    before = messages.target.read()
    with pytest.raises(OpenSSLError, match=cause):
        messages.run()
    assert messages.target.read() == before
    assert set(messages.statuses) == {NOT_RUN}
