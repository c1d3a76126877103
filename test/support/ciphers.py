"""The ciphers that the provider offers, and seeded inputs for them."""

import random
from dataclasses import dataclass

KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True)
class Cipher:
    name: str
    key_length: int

    @property
    def mode(self) -> str:
        return self.name[-3:]

    @property
    def is_des(self) -> bool:
        return self.name.startswith("DES")

    @property
    def is_padded(self) -> bool:
        return self.mode in ("ECB", "CBC")

    def is_serial(self, encrypt: bool) -> bool:
        return encrypt and self.mode in ("CBC", "CFB")

    @property
    def block(self) -> int:
        """Of the block cipher itself, whereas EVP reports 1 where there is no padding."""
        return 8 if self.is_des else 16

    @property
    def iv_length(self) -> int:
        return {"ECB": 0, "GCM": 12}.get(self.mode, self.block)

    def key_and_iv(self, rng: random.Random) -> tuple[bytes, bytes | None]:
        return rng.randbytes(self.key_length), rng.randbytes(self.iv_length) or None

    def __str__(self) -> str:
        return self.name


AES = [
    Cipher(f"AES-{bits}-{mode}", bits // 8)
    for bits in (128, 192, 256)
    for mode in ("ECB", "CBC", "CTR", "GCM", "CFB")
]
DES = [
    Cipher(f"{family}-{mode}", key_length)
    for family, key_length in (("DES-EDE3", 24), ("DES-EDE", 16), ("DES", 8))
    for mode in ("ECB", "CBC", "CFB")
]
ALL = AES + DES
LEGACY = [cipher for cipher in DES if cipher.key_length == 8]
BY_NAME = {cipher.name: cipher for cipher in ALL}


def pattern(size: int, seed: object = 0) -> bytes:
    """Seeded bytes whose period is prime, so that a misplaced block or chunk shows."""
    period = random.Random(str(seed)).randbytes(min(size, 65521))
    return (period * (size // 65521 + 1))[:size]


def assert_same(actual: bytes, expected: bytes, what: object = "") -> None:
    """Names the first difference, where pytest would take minutes to diff megabytes."""
    if actual != expected:
        pairs = enumerate(zip(actual, expected, strict=False))
        at = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
        raise AssertionError(
            f"{what}: {len(actual)} bytes for {len(expected)}, first difference at {at}: "
            f"{actual[at : at + 16].hex()} for {expected[at : at + 16].hex()}"
        )
