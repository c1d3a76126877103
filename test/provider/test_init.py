"""Initialisation in pieces, and again after use."""

import itertools
import random

import pytest

from provider.subjects import ONE_OF_EACH_KIND, both_directions, each_subject, in_mode, sample
from support.ciphers import KIB, assert_same, pattern
from support.libcrypto import OpenSSLError

SIZES = (48, 260 * KIB)


@each_subject(ONE_OF_EACH_KIND)
@both_directions
def test_key_and_iv_come_in_either_order(subject, encrypt):
    for size, order in itertools.product(SIZES, (("key", "iv"), ("iv", "key"))):
        case = sample(subject.cipher, size, encrypt)
        context = subject.context(encrypt=encrypt)
        for part in order:
            context.init(**{part: getattr(case, part)})
        context.init()
        if case.aad:
            context.aad(case.aad)
        case.check(context.update(case.source), order)
        case.finish(context)


@each_subject([cipher for cipher in ONE_OF_EACH_KIND if cipher.mode != "GCM"])
@both_directions
def test_init_after_use_equals_stock(subject, encrypt, stock):
    """With no IV, CBC rewinds and CTR goes on. A partial block is dropped; padding stays off."""
    rng = random.Random(4)
    key, iv = subject.cipher.key_and_iv(rng)
    ours = subject.context(key, iv, encrypt)
    theirs = stock.context(subject.cipher, key, iv, encrypt, padding=False)
    for size, new_key, new_iv in itertools.product(SIZES, (False, True), (False, True)):
        data = pattern(size + 3)
        assert_same(ours.update(data), theirs.update(data), (size, new_key, new_iv))
        key, iv = subject.cipher.key_and_iv(rng)
        for context in (ours, theirs):
            context.init(key if new_key else None, iv if new_iv else None)
    assert ours.update(bytes(32)) + ours.final() == theirs.update(bytes(32)) + theirs.final()


@each_subject(ONE_OF_EACH_KIND)
def test_one_context_serves_many_keys_and_both_directions(subject):
    context = subject.context()
    for seed, (size, encrypt) in enumerate(itertools.product(SIZES * 2, (True, False))):
        case = sample(subject.cipher, size, encrypt, seed)
        context.init(case.key, case.iv, encrypt)
        if case.aad:
            context.aad(case.aad)
        case.check(context.update(case.source))
        case.finish(context)


@each_subject(in_mode("ECB", "CBC")[::3])
@both_directions
def test_changing_direction_without_a_key_gives_the_right_bytes_or_an_error(subject, encrypt):
    """Stock AES goes on with the other direction's key schedule."""
    for size in SIZES:
        case = sample(subject.cipher, size, encrypt)
        context = subject.context(case.key, case.iv, not encrypt)
        context.update(case.expected)
        try:
            context.init(iv=case.iv, encrypt=encrypt)
            output = context.update(case.source)
        except OpenSSLError as error:
            assert error.reasons
        else:
            case.check(output)


@each_subject(ONE_OF_EACH_KIND)
def test_an_update_without_a_key_fails(subject):
    for size in SIZES:
        context = subject.context(iv=bytes(subject.cipher.iv_length))
        with pytest.raises(OpenSSLError) as failure:
            context.update(bytes(size))
        assert failure.value.reasons
