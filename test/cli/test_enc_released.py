"""What version 0.1 wrote opens whole, in `enc` and in `rekey`."""

import base64
import struct

import pytest
from cli.archives import NEW, plaintexts, rekey
from cli.helpers import enc

from support import paths

TEXT = b"Stored with version 0.1.\n"
# By `gpucrypt enc FLAGS -k released`, except that the second was written with -iter 010.
FILES = {
    "-aes-256-ctr -pbkdf2": "U2FsdGVkX1/7zBK5rc81fpLwIskHDkKkW/40Znv77s+cmRXTt1wyNXw=",
    "-aes-128-cbc -iter 10": "U2FsdGVkX19aeL3SNsfAw4H5HYhE4wBgW19R7Wd9hkNyiiFoU/bN5GsRJJXdlqGf",
    "-des3 -md md5": "U2FsdGVkX1+3uXYCzzb0ewVlNXEV0673RxSC8P9BHpi1aB29DqfSkEx8IIhgFBfl",
    "-aes-192-ecb -iter 2 -saltlen 16": (
        "U2FsdGVkX18zpd0qot5SJWWJBULwTqa0ctjfLp5MujFgC2OdeX5Fp4fDtpyPvFL4q9xqXY+Lrpw="
    ),
}


@pytest.mark.parametrize("flags", FILES)
def test_files_of_enc(tmp_path, flags):
    (tmp_path / "file").write_bytes(base64.b64decode(FILES[flags]))
    words = (*flags.split(), "-k", "released")
    assert enc("-d", *words, "-in", tmp_path / "file") == TEXT
    rekey("-o", tmp_path / "new", tmp_path / "file", old=words)
    assert plaintexts(tmp_path / "new") == {"file": TEXT}


@pytest.mark.skipif(not paths.RELEASED.is_dir(), reason=f"needs the samples in {paths.RELEASED}")
def test_files_of_the_python_package(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    for name, associated in (("file.enc", "released"), ("model.enc", "safetensors")):
        old = ("tink", "--key", tmp_path / "key", "--associated-data", associated)
        rekey("-o", tmp_path / "new", paths.RELEASED / name, old=old, new=NEW)
    found = plaintexts(tmp_path / "new")
    assert found["file.enc"] == bytes(i % 251 for i in range(1_100_000))
    (header_size,) = struct.unpack_from("<Q", found["model.enc"])
    assert found["model.enc"][8 + header_size :] == struct.pack("<6f", *range(6))
