"""The worked examples of FIPS 197, SP 800-38A, SP 800-67, FIPS 81 and the GCM specification."""

import pytest

from provider.subjects import both_directions, named, subjects

KEY_128 = "2b7e151628aed2a6abf7158809cf4f3c"
KEY_192 = "8e73b0f7da0e6452c810f32b809079e562f8ead2522c6b7b"
KEY_256 = "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"
TEXT = "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51"
CBC_IV = bytes(range(16)).hex()
CTR_IV = bytes(range(0xF0, 0x100)).hex()
FIPS_197_TEXT = "00112233445566778899aabbccddeeff"
DES_KEY = "0123456789abcdef"
DES_IV = "1234567890abcdef"
DES_TEXT = b"Now is the time for all ".hex()
DES_ECB = "3fa40e8a984d48156a271787ab8883f9893d51ec4b563b53"
DES_CBC = "e5c7cdde872bf27c43e934008c389c0f683788499a7c05f6"
DES_CFB = "f3096249c7f46e51a69e839b1a92f78403467133898ea622"

# cipher, key, IV, plaintext, ciphertext
ANSWERS = [
    ("AES-128-ECB", bytes(range(16)).hex(), "", FIPS_197_TEXT, "69c4e0d86a7b0430d8cdb78070b4c55a"),
    ("AES-192-ECB", bytes(range(24)).hex(), "", FIPS_197_TEXT, "dda97ca4864cdfe06eaf70a0ec0d7191"),
    ("AES-256-ECB", bytes(range(32)).hex(), "", FIPS_197_TEXT, "8ea2b7ca516745bfeafc49904b496089"),
    ("AES-128-CBC", KEY_128, CBC_IV, TEXT,
     "7649abac8119b246cee98e9b12e9197d5086cb9b507219ee95db113a917678b2"),
    ("AES-192-CBC", KEY_192, CBC_IV, TEXT,
     "4f021db243bc633d7178183a9fa071e8b4d9ada9ad7dedf4e5e738763f69145a"),
    ("AES-256-CBC", KEY_256, CBC_IV, TEXT,
     "f58c4c04d6e5f1ba779eabfb5f7bfbd69cfc4e967edb808d679f777bc6702c7d"),
    ("AES-128-CTR", KEY_128, CTR_IV, TEXT,
     "874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff"),
    ("AES-192-CTR", KEY_192, CTR_IV, TEXT,
     "1abc932417521ca24f2b0459fe7e6e0b090339ec0aa6faefd5ccc2c6f4ce8e94"),
    ("AES-256-CTR", KEY_256, CTR_IV, TEXT,
     "601ec313775789a5b7a7f504bbf3d228f443e3ca4d62b59aca84e990cacaf5c5"),
    ("AES-128-CFB", KEY_128, CBC_IV, TEXT,
     "3b3fd92eb72dad20333449f8e83cfb4ac8a64537a0b3a93fcde3cdad9f1ce58b"),
    ("AES-192-CFB", KEY_192, CBC_IV, TEXT,
     "cdc80d6fddf18cab34c25909c99a417467ce7f7f81173621961a2b70171d3d7a"),
    ("AES-256-CFB", KEY_256, CBC_IV, TEXT,
     "dc7e84bfda79164b7ecd8486985d386039ffed143b28b1c832113c6331e5407b"),
    ("DES-EDE3-ECB", DES_KEY + "23456789abcdef01456789abcdef0123", "",
     b"The qufck brown fox jump".hex(), "a826fd8ce53b855fcce21c8112256fe668d5c05dd9b6b900"),
    ("DES-ECB", DES_KEY, "", DES_TEXT, DES_ECB),
    ("DES-CBC", DES_KEY, DES_IV, DES_TEXT, DES_CBC),
    ("DES-CFB", DES_KEY, DES_IV, DES_TEXT, DES_CFB),
    # With equal keys, triple DES is single DES.
    ("DES-EDE-ECB", DES_KEY * 2, "", DES_TEXT, DES_ECB),
    ("DES-EDE-CBC", DES_KEY * 2, DES_IV, DES_TEXT, DES_CBC),
    ("DES-EDE3-CBC", DES_KEY * 3, DES_IV, DES_TEXT, DES_CBC),
    ("DES-EDE-CFB", DES_KEY * 2, DES_IV, DES_TEXT, DES_CFB),
    ("DES-EDE3-CFB", DES_KEY * 3, DES_IV, DES_TEXT, DES_CFB),
]  # fmt: skip

# One block of zeros under a zero key and IV: cipher, ciphertext, tag
GCM_ANSWERS = [
    ("AES-128-GCM", "0388dace60b6a392f328c2b971b2fe78", "ab6e47d42cec13bdf53a67b21257bddf"),
    ("AES-192-GCM", "98e7247c07f0fe411c267e4384b0f600", "2ff58d80033927ab8ef4d4587514f0fb"),
    ("AES-256-GCM", "cea7403d4d606b6e074ec5d3baf39d18", "d0d1c8a799996bf0265b98b5d48ab919"),
]


def each_answer(answers):
    cases = [
        pytest.param(subject, [bytes.fromhex(value) for value in values], id=str(subject))
        for name, *values in answers
        for subject in subjects(named(name))
    ]
    return pytest.mark.parametrize(("subject", "answer"), cases)


@both_directions
@each_answer(ANSWERS)
def test_known_answer(subject, answer, encrypt):
    key, iv, plaintext, ciphertext = answer
    source, expected = (plaintext, ciphertext) if encrypt else (ciphertext, plaintext)
    # Repeating an ECB answer takes it through every lane of the bitsliced code too.
    for copies in (1, 3001) if subject.cipher.mode == "ECB" else (1,):
        with subject.working(len(source) * copies, encrypt):
            output = subject.context(key, iv or None, encrypt).update(source * copies)
        assert output == expected * copies


@each_answer(GCM_ANSWERS)
def test_gcm_known_answer(subject, answer):
    ciphertext, tag = answer
    key, iv = bytes(subject.cipher.key_length), bytes(12)
    sealing, opening = subject.context(key, iv), subject.context(key, iv, encrypt=False)
    opening.set({"tag": tag})
    with subject.working(32, encrypt=True):
        assert sealing.update(bytes(16)) + sealing.final() == ciphertext
        assert opening.update(ciphertext) + opening.final() == bytes(16)
    assert sealing.tag() == tag
