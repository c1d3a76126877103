"""Seeded sequences of EVP calls, invalid ones too, through stock and through us.

Outputs, return codes and error reasons must agree. The generator avoids only the calls after which
stock's output is wrong or random; test_init.py and test_gcm.py cover those.
"""

import random

import pytest

from provider.outcomes import outcome
from provider.subjects import each_subject, stock_copies
from support.ciphers import KIB, MIB, pattern
from support.libcrypto import OpenSSLError, crypto
from support.memory import Buffer

STEPS = 40
SET_IV_FIXED, IV_GEN, TLS_AAD, SET_IV_INV = 0x12, 0x13, 0x16, 0x18
SMALL_SIZES = (0, 1, 7, 8, 9, 15, 16, 16, 17, 31, 32, 33, 255, 256, 264, 1024, 4096, 4101)
READABLE = {
    **dict.fromkeys(("keylen", "ivlen", "padding", "num", "taglen"), int),
    **dict.fromkeys(("iv", "updated-iv"), bytes),
}


class Actor:
    """One provider's side. Each method is a step that the generator may choose."""

    def __init__(self, context):
        self.context = context

    def init(self, key, iv, encrypt):
        self.context.init(key, iv, encrypt)

    def update(self, size):
        return self.context.update(pattern(size, size))

    def aad(self, size):
        return self.context.aad(pattern(size))

    def one_shot(self, size):
        buffer = Buffer(pattern(size))
        written = crypto.EVP_Cipher(self.context.handle, buffer.address, buffer.address, size)
        if written < 0:
            raise OpenSSLError(written)
        return buffer.read(written)

    def control(self, kind, number, data):
        buffer = Buffer(data)
        result = crypto.EVP_CIPHER_CTX_ctrl(self.context.handle, kind, number, buffer.address)
        if result <= 0:
            raise OpenSSLError(result)
        return result, buffer.read()

    def in_place(self, size):
        buffer = Buffer(pattern(size))
        written = self.context.update_at(buffer.address, buffer.address, size)
        return written, buffer.read()

    def final(self):
        return self.context.final()

    def copy(self):
        self.context = self.context.copy()

    def padding(self, on):
        self.context.set_padding(on)

    def get(self, name, kind, size):
        return self.context.get(name, kind, size)

    def set(self, values):
        self.context.set(values)


class Script:
    """Generates steps, each a method of Actor and its arguments."""

    def __init__(self, cipher, seed):
        self.cipher = cipher
        self.rng = random.Random(f"{cipher} {seed}")
        self.iv_length = cipher.iv_length
        self.encrypt = self.rng.random() < 0.5

    def steps(self):
        moves = {self.update: 10, self.init: 3, self.final: 2, self.get: 4, self.copy: 2}
        moves |= {self.one_shot: 1, self.padding: 1, self.key_length: 0.3}
        if self.cipher.mode == "GCM":
            moves |= {self.aad: 2, self.tag: 2, self.new_iv_length: 0.5}
            moves |= {self.whole_iv: 2, self.step_iv: 2, self.iv_in_parts: 1, self.tls_record: 1}
        yield "init", self.key(), self.iv(), self.encrypt
        for move in self.rng.choices(list(moves), list(moves.values()), k=STEPS):
            yield from move()

    def key(self):
        return self.rng.randbytes(self.cipher.key_length)

    def iv(self):
        return self.rng.randbytes(self.iv_length) or None

    def size(self):
        if self.rng.random() < (0.85 if self.cipher.mode == "GCM" else 0.96):
            return self.rng.choice(SMALL_SIZES)
        # Bitslicing, batches, chunks, and for each back end the size at which threads join in.
        edges = (16 * KIB, 64 * KIB) if self.cipher.is_des else (64 * KIB, 256 * KIB, MIB, 2 * MIB)
        return self.rng.choice(edges) + self.rng.choice((0, 0, -16, -1, 1, 16, 23))

    def init(self):
        key = self.rng.choice((None, self.key()))
        iv = self.rng.choice((None, self.iv()))
        encrypt = self.rng.choice((None, True, False))
        if self.cipher.mode == "GCM" and key:
            iv = self.iv()  # in mid-message, stock would go on from a zeroed counter
        if self.cipher.is_padded and not self.cipher.is_des and encrypt is not None:
            key = self.key()  # stock would keep the other direction's key schedule
        self.encrypt = self.encrypt if encrypt is None else encrypt
        yield "init", key, iv, encrypt

    def update(self):
        yield "update", self.size()

    def aad(self):
        yield "aad", self.rng.choice(SMALL_SIZES)

    def one_shot(self):
        size = self.size() + 16
        yield "one_shot", size - size % 16 if self.cipher.is_padded else size

    def final(self):
        yield ("final",)
        if self.cipher.mode == "GCM":
            yield "get", "tag", bytes, 16
        # After a wrong tag, stock would take more data on top of its finished hash.
        if self.rng.random() < 0.7 or (self.cipher.mode == "GCM" and not self.encrypt):
            yield "init", None, self.iv(), None

    def get(self):
        name = self.rng.choice(list(READABLE))
        yield "get", name, READABLE[name], self.rng.choice((128, 128, 16, 3))

    def copy(self):
        if stock_copies(self.cipher):
            yield ("copy",)

    def padding(self):
        yield "padding", self.rng.random() < 0.5

    def key_length(self):
        yield "set", {"keylen": self.cipher.key_length}

    def tag(self):
        length = self.rng.choice((0, 4, 12, 16, 16, 17))
        if self.rng.random() < 0.5:
            yield "get", "tag", bytes, length
        else:
            yield "set", {"tag": bytes(length)}
            if self.encrypt:
                yield from self.new_tag()  # stock refuses, but only after overwriting its own

    def new_tag(self):
        yield "init", None, self.iv(), None
        yield ("final",) if self.encrypt else ("set", {"tag": bytes(16)})

    def whole_iv(self):
        yield "control", SET_IV_FIXED, -1, self.iv()

    def step_iv(self):
        if self.iv_length >= 8:  # stock would write before its buffer
            yield "control", IV_GEN, self.rng.choice((1, 8, self.iv_length)), bytes(64)

    def iv_in_parts(self):
        if self.iv_length >= 12 and not self.encrypt:  # an encryption makes the rest up
            yield "control", SET_IV_FIXED, self.rng.choice((3, 4, 5)), self.iv()
        yield "control", SET_IV_INV, min(8, self.iv_length), self.iv()

    def tls_record(self):
        if self.iv_length >= 8:
            size = self.rng.choice((0, 1, 16, 300, 16384))
            header = bytes(11) + (size + (8 if self.encrypt else 24)).to_bytes(2, "big")
            yield "control", TLS_AAD, 13, header
            yield "in_place", size + 24
            yield from self.new_tag()  # stock keeps the header where it keeps the tag

    def new_iv_length(self):
        self.iv_length = self.rng.choice((1, 8, 12, 16, 60))
        yield "set", {"ivlen": self.iv_length}
        yield "init", None, self.iv(), None


def play(subject, stock, seed):
    ours = Actor(subject.context(padding=True))
    theirs = Actor(stock.context(subject.cipher))
    history = []
    for name, *arguments in Script(subject.cipher, seed).steps():
        actual, expected = (outcome(getattr(actor, name), *arguments) for actor in (ours, theirs))
        history.append(f"{name}{tuple(arguments)} {expected[0]}")
        if actual != expected:
            sides = f"ours:  {actual!s:.300}\nstock: {expected!s:.300}"
            pytest.fail("\n".join([f"seed {seed}:", *history, sides]), pytrace=False)


@each_subject()
@pytest.mark.parametrize(
    "seeds", [range(5), pytest.param(range(5, 45), marks=pytest.mark.full)], ids=["few", "many"]
)
def test_random_calls_behave_as_in_stock(subject, seeds, stock):
    with subject.library.counting() as grown:
        for seed in seeds:
            play(subject, stock, seed)
    assert grown["gpu_failures"] == 0
    assert grown["gpu_bytes" if subject.backend == "gpu" else "cpu_bytes"] > 0
