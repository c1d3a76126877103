"""NIST's CAVP response files, gzipped, where paths.VECTORS has them."""

import functools
import gzip

import pytest

from provider.subjects import named, subjects
from support import paths
from support.libcrypto import OpenSSLError

AES_KINDS = ("GFSbox", "KeySbox", "MMT", "VarKey", "VarTxt")
SINGLE_KEY_KINDS = ("invperm", "permop", "subtab", "varkey", "vartext")


def block_files():
    for mode in ("ECB", "CBC"):
        for bits in (128, 192, 256):
            yield f"AES-{bits}-{mode}", [f"{mode}{kind}{bits}" for kind in AES_KINDS]
        one_key = [f"T{mode}{kind}" for kind in (*SINGLE_KEY_KINDS, "MMT1")]
        yield f"DES-{mode}", one_key
        yield f"DES-EDE-{mode}", [*one_key, f"T{mode}MMT2"]
        yield f"DES-EDE3-{mode}", [*one_key, f"T{mode}MMT2", f"T{mode}MMT3"]


@functools.cache
def read_cases(stem):
    """Each case as its fields in bytes, with "encrypt" and, if it must be rejected, "FAIL"."""
    path = paths.VECTORS / f"{stem}.rsp.gz"
    if not path.exists():
        pytest.skip("NIST's vectors are missing: set GPUCRYPT_VECTORS to their folder")
    cases, encrypt = [], "Decrypt" not in stem
    for line in gzip.decompress(path.read_bytes()).decode().splitlines():
        name, _, value = (part.strip() for part in line.upper().partition("="))
        if name in ("[ENCRYPT]", "[DECRYPT]"):
            encrypt = name == "[ENCRYPT]"
        elif name == "COUNT":
            cases.append({"encrypt": encrypt})
        elif name and name[0] not in "#[":
            cases[-1][name] = bytes.fromhex(value)
    assert cases, path
    return cases


def key_of(case, length):
    parts = (case.get(name, b"") for name in ("KEY", "KEY1", "KEY2", "KEY3"))
    return (b"".join(parts) or case["KEYS"] * 3)[:length]


@pytest.fixture
def stride(request):
    """Each case is a launch of its own, so the quick suite takes a sample."""
    return 1 if request.config.getoption("--full") else 7


@pytest.mark.parametrize(
    ("subject", "stems"),
    [
        pytest.param(subject, stems, id=str(subject))
        for name, stems in block_files()
        for subject in subjects(named(name))
    ],
)
def test_block_modes(subject, stems, stride):
    for stem in stems:
        for case in read_cases(stem)[::stride]:
            texts = case["PLAINTEXT"], case["CIPHERTEXT"]
            source, expected = texts if case["encrypt"] else reversed(texts)
            key = key_of(case, subject.cipher.key_length)
            with subject.working(len(source), case["encrypt"]):
                output = subject.context(key, case.get("IV"), case["encrypt"]).update(source)
            assert output == expected, (stem, case)


@pytest.mark.parametrize("subject", list(subjects(named("AES-256-GCM"))), ids=str)
@pytest.mark.parametrize("stem", ["gcmEncryptExtIV256", "gcmDecrypt256"])
def test_gcm(subject, stem, stride):
    for case in read_cases(stem)[::stride]:
        context = subject.context(case["KEY"], case["IV"], case["encrypt"])
        context.aad(case["AAD"])
        with subject.working(len(case["CT"]) // 16 * 16, case["encrypt"]):
            output = context.update(case["PT" if case["encrypt"] else "CT"])
        if case["encrypt"]:
            assert output + context.final() == case["CT"], case
            assert context.tag(len(case["TAG"])) == case["TAG"], case
            continue
        context.set({"tag": case["TAG"]})
        if "FAIL" in case:
            with pytest.raises(OpenSSLError):
                context.final()
        else:
            assert output + context.final() == case["PT"], case
