"""Our CPU ciphers from other compilers, which spill other registers. It says nothing of speed."""

import shutil

import pytest

from support import paths, process
from support.machine import aes_by_width

TOOLS = paths.ROOT / ".tools"
ARM_COMPILER = "aarch64-linux-gnu-g++"
ARM_OPENSSL = TOOLS / "openssl-aarch64"
QEMU = ["qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu"]

pytestmark = pytest.mark.full


def run(*command):
    return process.run(command, process.stock_environment(), timeout=600).stdout.decode()


def build_back_ends(folder, **settings):
    settings |= {"GPUCRYPT_CUDA": "OFF", "GPUCRYPT_CLI": "OFF"}
    run("cmake", "-S", paths.ROOT, "-B", folder, *(f"-D{k}={v}" for k, v in settings.items()))
    run("cmake", "--build", folder, "--target", "gpucrypt_cpu")
    return next(folder.rglob("libgpucrypt_cpu.a"))


def build_checks(back_ends, compiler, *openssl):
    program = back_ends.with_name("check_backends")
    flags = ["-std=c++20", "-O2", f"-I{paths.ROOT}", "-Wl,-z,now"]
    run(compiler, *flags, *paths.ROOT.glob("test/cpu/*.cpp"), back_ends, *openssl, "-o", program)
    return program


def check_aes(command, width, code):
    for check in ("bytes", "leftovers"):
        assert run(*command, check, width, "aes").splitlines().count(f"{code} AES-256-GCM") == 2


@pytest.mark.skipif(
    not (shutil.which(ARM_COMPILER) and shutil.which(QEMU[0]) and ARM_OPENSSL.exists()),
    reason="needs the cross-compiler, qemu and Arm's OpenSSL: run scripts/setup full",
)
def test_arms_aes_is_the_default_gives_stocks_bytes_and_leaves_no_secret(tmp_path):
    libcrypto = ARM_OPENSSL / "lib" / "libcrypto.so"
    back_ends = build_back_ends(
        tmp_path,
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_SYSTEM_PROCESSOR="aarch64",
        CMAKE_C_COMPILER="aarch64-linux-gnu-gcc",
        CMAKE_CXX_COMPILER=ARM_COMPILER,
        OPENSSL_INCLUDE_DIR=ARM_OPENSSL / "include",
        OPENSSL_CRYPTO_LIBRARY=libcrypto,
    )
    program = build_checks(back_ends, ARM_COMPILER, f"-I{ARM_OPENSSL}/include", libcrypto)
    # Not the folder of this OpenSSL, whose libgcc_s isn't the cross-compiler's.
    emulated = [*QEMU, "-E", f"LD_PRELOAD={libcrypto}", program]
    assert run(*emulated).splitlines() == ["armv8 portable armv8", "portable portable stock"]
    check_aes(emulated, "armv8", "armv8")


@pytest.mark.parametrize("version", [11, 14])  # Ubuntu 22.04's and Debian 13's
def test_another_gcc_gives_stocks_bytes_and_leaves_no_secret(tmp_path, version):
    compiler = TOOLS / f"gcc-{version}" / "bin" / "x86_64-conda-linux-gnu-g++"
    if not compiler.exists():
        pytest.skip(f"needs GCC {version} for x86: run scripts/setup full")
    back_ends = build_back_ends(tmp_path, CMAKE_CXX_COMPILER=compiler)
    program = build_checks(back_ends, "g++", "-lcrypto")
    for width, code in aes_by_width().items():
        if code != "stock":
            check_aes([program], width, code)
        assert " DES-EDE3-CBC" in run(program, "leftovers", width, "des")
