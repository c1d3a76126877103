"""Usage: parquet.py FILE

Writes a file's bytes to an encrypted Parquet table in memory with pyarrow, and reads them back.
Prints the seconds taken and the SHA-256 of what came back.
"""

import base64
import hashlib
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe


class NoWrapping(pe.KmsClient):
    """Key management is beside the point here."""

    def wrap_key(self, key: bytes, _master_key: str) -> bytes:
        return base64.b64encode(key)

    def unwrap_key(self, wrapped: bytes, _master_key: str) -> bytes:
        return base64.b64decode(wrapped)


FACTORY = pe.CryptoFactory(lambda _config: NoWrapping())
KMS = pe.KmsConnectionConfig()


def encrypt(data: bytes) -> pa.Buffer:
    column = pa.Array.from_buffers(pa.int64(), len(data) // 8, [None, pa.py_buffer(data)])
    keys = pe.EncryptionConfiguration(footer_key="footer", column_keys={"data": ["x"]})
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays([column], ["x"]),
        sink,
        compression="none",
        use_dictionary=False,
        encryption_properties=FACTORY.file_encryption_properties(KMS, keys),
    )
    return sink.getvalue()


def decrypt(parquet: pa.Buffer) -> bytes:
    properties = FACTORY.file_decryption_properties(KMS)
    table = pq.ParquetFile(pa.BufferReader(parquet), decryption_properties=properties).read()
    return b"".join(chunk.buffers()[1][: chunk.nbytes] for chunk in table["x"].chunks)


def main(path: str) -> None:
    data = Path(path).read_bytes()
    encrypt(data[:8])  # the first use starts OpenSSL
    start = time.perf_counter()
    output = decrypt(encrypt(data))
    print(time.perf_counter() - start, hashlib.sha256(output).hexdigest())


if __name__ == "__main__":
    main(*sys.argv[1:])
