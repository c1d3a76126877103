"""Counter carries: 128 bits in CTR and 32 in GCM, wherever they fall in a chunk."""

import pytest

from provider.subjects import both_directions, each_subject, in_mode, named, pieces, sample
from support import evp
from support.ciphers import KIB
from support.evp import CHUNK_SIZE

CHUNK_BLOCKS = CHUNK_SIZE // 16
SIZE = 2 * CHUNK_SIZE + 4 * KIB + 5
# How many blocks come before the carry
DISTANCES = (1, 2, 255, CHUNK_BLOCKS - 1, CHUNK_BLOCKS, CHUNK_BLOCKS + 1, 2 * CHUNK_BLOCKS + 77)


def multiply(x, y):
    """In GCM's field, whose first bit is the constant term."""
    product = 0
    for bit in reversed(range(128)):
        product ^= y * (x >> bit & 1)
        y = y >> 1 ^ (0xE1 << 120) * (y & 1)
    return product


def invert(x):
    """x to the power 2^128 - 2."""
    result = 1 << 127
    for _ in range(127):
        x = multiply(x, x)
        result = multiply(result, x)
    return result


def encrypt_block(key, value):
    block = evp.stock().crypt(f"AES-{8 * len(key)}-ECB", key, None, value.to_bytes(16, "big"))
    return int.from_bytes(block, "big")


def gcm_iv_for(key, first_counter):
    """Solves J0 = (IV * H + 128) * H for a 16-byte IV. The data starts at J0 + 1."""
    inverse = invert(encrypt_block(key, 0))
    return multiply(multiply(first_counter - 1, inverse) ^ 128, inverse).to_bytes(16, "big")


def check_whole_and_split(subject, case, carry_at):
    for sizes in ([], [carry_at], [carry_at - 3, 7]):
        context = case.start(subject.library)
        with subject.working(len(case.source), case.encrypt, ragged_updates=len(sizes) + 1):
            output = b"".join(context.update(piece) for piece in pieces(case.source, sizes))
        case.check(output, f"with a carry at {carry_at}, split at {sizes}")
        case.finish(context)


@each_subject(named("AES-128-CTR"))
@pytest.mark.parametrize("size", [32, SIZE])
def test_ctr_carries_out_of_the_low_word(subject, size):
    output = subject.context(bytes(16), bytes(12) + b"\xff" * 4).update(bytes(size))
    assert output[16:32].hex() == "72535b7fe0f0f777cedcd55cd77e2ddf"


@each_subject(in_mode("CTR"))
@pytest.mark.parametrize("bits", [32, 64, 96, 128])
def test_ctr_carries(subject, bits):
    high = int.from_bytes(bytes(range(1, 17)), "big") >> bits << bits
    for distance in DISTANCES[subject.cipher.key_length // 8 % 3 :: 3]:
        iv = (high + 2**bits - distance).to_bytes(16, "big")
        check_whole_and_split(subject, sample(subject.cipher, SIZE, True, iv=iv), 16 * distance)


@each_subject(in_mode("GCM"))
@both_directions
def test_gcm_wraps_at_32_bits(subject, encrypt):
    key = bytes(range(subject.cipher.key_length))
    high = 0x0123456789ABCDEF01234567 << 32
    for distance in DISTANCES[subject.cipher.key_length // 8 % 3 :: 3]:
        iv = gcm_iv_for(key, high + 2**32 - distance)
        case = sample(subject.cipher, SIZE, encrypt, key=key, iv=iv)
        at = 16 * distance
        texts = (int.from_bytes(text[at : at + 16], "big") for text in (case.source, case.expected))
        assert next(texts) ^ next(texts) == encrypt_block(key, high), "the IV misses the wrap"
        check_whole_and_split(subject, case, at)
