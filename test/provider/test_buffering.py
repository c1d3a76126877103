"""Partial blocks and padding, case by case, through the shortcuts and the general path."""

import itertools
import random

import pytest

from provider.outcomes import outcome
from provider.subjects import Subject, both_directions, named
from support.ciphers import pattern
from support.memory import Buffer

# Under `gpu` no call takes a shortcut.
each_path = pytest.mark.parametrize(
    "subject",
    [
        Subject(cipher, backend)
        for cipher in named("AES-128-CBC", "DES-EDE3-CBC")
        for backend in ("auto", "gpu")
    ],
    ids=str,
)


@each_path
@both_directions
def test_any_overlap_with_any_bytes_buffered(subject, encrypt, stock):
    cipher, block = subject.cipher, subject.cipher.block
    key, iv = cipher.key_and_iv(random.Random(1))
    source = pattern(5 * block)
    expected = stock.crypt(cipher, key, iv, source, encrypt)
    context = subject.context(key, iv, encrypt, padding=True)
    arena, middle = Buffer(16 * block), 8 * block
    rng = random.Random(2)
    for buffered, size in itertools.product(range(block + 1), (1, block, block + 3, 2 * block)):
        reach = buffered + size
        edges = (-reach, 1 - reach, -buffered - 1, -buffered, 1 - buffered, 0, 1, size - 1, size)
        for shift in (*edges, rng.randint(-reach, size)):
            context.init(None, iv, None)
            output = context.update(source[:buffered])
            arena.write(bytes(arena.size))
            arena.write(source[buffered:reach], middle)
            before, start = arena.read(), middle + shift
            written = context.update_at(arena.address + start, arena.address + middle, size)
            after, end = arena.read(), start + written
            assert after[:start] + after[end:] == before[:start] + before[end:]
            output += after[start:end] + context.update(source[reach:])
            kept = 0 if encrypt else block
            assert output == expected[: len(source) - kept], (buffered, size, shift)


@each_path
def test_every_last_byte_and_every_wrong_padding_byte(subject, stock):
    cipher, block = subject.cipher, subject.cipher.block
    key, iv = cipher.key_and_iv(random.Random(3))
    endings = [bytes([value]) * block for value in range(256)]
    for size, wrong in itertools.product(range(1, block + 1), range(block)):
        endings.append(bytes(size ^ 0x40 * (at == wrong) for at in range(block)))
    ours = subject.context(key, iv, encrypt=False, padding=True)
    theirs = stock.context(cipher, key, iv, encrypt=False)
    for ending in endings:
        ciphertext = stock.crypt(cipher, key, iv, bytes(block) + ending)
        for context in (ours, theirs):
            context.init(None, iv, None)
            assert context.update(ciphertext) == bytes(block)
        assert outcome(ours.final) == outcome(theirs.final), ending


@each_path
@both_directions
def test_each_byte_is_counted_once(subject, encrypt, stock):
    cipher = subject.cipher
    key, iv = cipher.key_and_iv(random.Random(4))
    sealing = stock.context(cipher, key, iv)
    plaintext = pattern(100)
    ciphertext = sealing.update(plaintext) + sealing.final()
    source, expected = (plaintext, ciphertext) if encrypt else (ciphertext, plaintext)
    context = subject.context(key, iv, encrypt, padding=True)
    with subject.library.counting() as grown:
        output = b"".join(context.update(source[at : at + 21]) for at in range(0, len(source), 21))
        assert output + context.final() == expected
    assert grown["cpu_bytes"] + grown["gpu_bytes"] == len(ciphertext)


@each_path
def test_a_block_that_is_only_held_back_is_not_counted(subject):
    key, iv = subject.cipher.key_and_iv(random.Random(5))
    context = subject.context(key, iv, encrypt=False, padding=True)
    context.update(bytes(2 * subject.cipher.block))
    context.init(None, iv, None)
    with subject.library.counting() as grown:
        assert context.update(bytes(subject.cipher.block)) == b""
    assert grown["cpu_updates"] == grown["gpu_updates"] == 0
