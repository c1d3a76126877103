"""Usage: cipher.py CIPHER encrypt|decrypt FILE REPEATS

Runs a file through the cryptography package. Prints the seconds taken and the output's SHA-256.
"""

import hashlib
import sys
import time
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

try:
    from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
except ImportError:  # before version 43
    from cryptography.hazmat.primitives.ciphers.algorithms import TripleDES

KEY = bytes(range(32))
CIPHERS = {
    "des-ede3-cbc": Cipher(TripleDES(KEY[:24]), modes.CBC(KEY[:8])),
    "aes-128-cbc": Cipher(algorithms.AES(KEY[:16]), modes.CBC(KEY[:16])),
    "aes-256-ctr": Cipher(algorithms.AES(KEY), modes.CTR(KEY[:16])),
    "aes-256-gcm": Cipher(algorithms.AES(KEY), modes.GCM(KEY[:12])),
}


def main(name: str, direction: str, path: str, repeats: str) -> None:
    cipher, data = CIPHERS[name], Path(path).read_bytes()
    cipher.encryptor()  # the first use imports the bindings and starts OpenSSL
    start = time.perf_counter()
    for _ in range(int(repeats)):
        context = cipher.encryptor() if direction == "encrypt" else cipher.decryptor()
        output = context.update(data) + context.finalize()
    seconds = time.perf_counter() - start
    print(seconds, hashlib.sha256(output + getattr(context, "tag", b"")).hexdigest())


if __name__ == "__main__":
    main(*sys.argv[1:])
