#!python
"""The `gpucrypt` on a wheel's PATH. It starts the real command, which lies in the package."""

import ctypes
import importlib.util
import os
import signal
import sys
from pathlib import Path

OPENSSL_INFO_MODULES_DIR = 1003


def use_the_systems_config(command: str) -> None:
    """`run` and `info` are about other programs, which don't use the wheel's own libcrypto."""
    try:
        system = ctypes.CDLL("libcrypto.so.3")
    except OSError:
        need = f"gpucrypt: {command} needs the system's OpenSSL 3, and there is no libcrypto.so.3"
        if command == "run":
            sys.exit(f"{need}. The other commands and the Python package work without it.")
        print(f"{need}. This report is of the wheel's own libcrypto alone.", file=sys.stderr)
        return
    system.CONF_get1_default_config_file.restype = ctypes.c_char_p
    os.environb.setdefault(b"OPENSSL_CONF", system.CONF_get1_default_config_file())
    if command == "info":  # it loads the providers that the config names
        system.OPENSSL_info.restype = ctypes.c_char_p
        os.environb.setdefault(b"OPENSSL_MODULES", system.OPENSSL_info(OPENSSL_INFO_MODULES_DIR))


def main() -> None:
    package = importlib.util.find_spec("gpucrypt")  # importing it would only cost time
    if package is None or package.origin is None:
        sys.exit("gpucrypt: the package that holds this command is not installed")
    if sys.argv[1:2] in (["run"], ["info"]):
        use_the_systems_config(sys.argv[1])
    # Python ignores these two, and exec would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(package.origin).with_name("gpucrypt"), ["gpucrypt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
