"""PyTorch and CuPy on a real GPU."""

import pytest
from python.helpers import FIRST, KEY, LATER, NONCE, reader, seal

import gpucrypt
from support.ciphers import MIB, assert_same, pattern

pytestmark = pytest.mark.gpu

IV = bytes(16)
DELAY_CYCLES = 200_000_000  # about 0.1 s: a call that didn't wait would see the old contents
SPIN = """extern "C" __global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


class Torch:
    def __init__(self):
        self.torch = pytest.importorskip("torch")
        self.stream = self.torch.cuda.Stream()

    def zeros(self, size):
        array = self.torch.zeros(size, dtype=self.torch.uint8, device="cuda")
        self.torch.cuda.synchronize()
        return array

    def current(self):
        return self.torch.cuda.stream(self.stream)

    def fill_late(self, array):
        with self.current():
            self.torch.cuda._sleep(DELAY_CYCLES)
            array.fill_(7)

    def read(self, array):
        self.torch.cuda.synchronize()
        return array.cpu().numpy().tobytes()


class CuPy:
    def __init__(self):
        self.cupy = pytest.importorskip("cupy")
        self.stream = self.cupy.cuda.Stream(non_blocking=True)
        self.spin = self.cupy.RawKernel(SPIN, "spin")

    def zeros(self, size):
        array = self.cupy.zeros(size, dtype=self.cupy.uint8)
        self.cupy.cuda.runtime.deviceSynchronize()
        return array

    def current(self):
        return self.stream

    def fill_late(self, array):
        with self.current():
            self.spin((1,), (1,), (self.cupy.int64(DELAY_CYCLES),))
            array.fill(7)

    def read(self, array):
        self.cupy.cuda.runtime.deviceSynchronize()
        return array.get().tobytes()


@pytest.fixture(params=[Torch, CuPy])
def library(request, auto):
    """Loads every kernel first: loading one waits for the device, which would hide a race."""
    library = request.param()
    array = library.zeros(MIB)
    library.fill_late(array)
    library.read(array)
    gpucrypt.Cipher("AES-256-CTR", KEY, provider=auto).encrypt_into(array, array, IV)
    gpucrypt.AesGcm(KEY, provider=auto).encrypt_into(array, array, NONCE)
    return library


@pytest.mark.parametrize("named", [False, True], ids=["current", "named"])
def test_waits_for_the_callers_stream(auto, stock, library, named):
    cipher = gpucrypt.Cipher("AES-256-CTR", KEY, provider=auto)
    array = library.zeros(MIB)
    before = auto.counters()["gpu_bytes"]
    library.fill_late(array)
    if named:
        cipher.encrypt_into(array, array, IV, stream=library.stream)
    else:
        with library.current():
            cipher.encrypt_into(array, array, IV)
    assert auto.counters()["gpu_bytes"] - before == MIB
    assert_same(library.read(array), stock.crypt("AES-256-CTR", KEY, IV, b"\7" * MIB))


@pytest.mark.parametrize("size", [100, FIRST + 2 * LATER + 100])
def test_files_wait_for_the_callers_stream(auto, cpu, library, size):
    data, array = pattern(size + 1), library.zeros(size)
    with reader(auto, seal(cpu, data), batch=1) as file, library.current():
        library.fill_late(array)
        file.readinto(array)
    assert_same(library.read(array), data[:size])
    with library.current():
        library.fill_late(array)
        sealed = seal(auto, array, batch=1)
    assert_same(reader(cpu, sealed).read(), b"\7" * size)


def test_arrays_of_two_libraries_on_two_streams(auto, stock):
    torch, cupy = Torch(), CuPy()
    source, target = torch.zeros(MIB), cupy.zeros(MIB)
    cipher = gpucrypt.Cipher("AES-256-CTR", KEY, provider=auto)
    torch.fill_late(source)
    with torch.current(), cupy.current():
        cipher.encrypt_into(source, target, IV)
    assert_same(cupy.read(target), stock.crypt("AES-256-CTR", KEY, IV, b"\7" * MIB))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_tensors_keep_their_values(auto, dtype):
    torch = pytest.importorskip("torch")
    original = (100 * torch.randn(33, 65, device="cuda")).to(getattr(torch, dtype))
    tensor, gcm = original.clone(), gpucrypt.AesGcm(KEY, provider=auto)
    tag = gcm.encrypt_into(tensor, tensor, NONCE)
    assert not torch.equal(tensor, original)
    gcm.decrypt_into(tensor, tensor, NONCE, tag)
    assert torch.equal(tensor, original)
    with pytest.raises(ValueError, match="contiguous"):
        gcm.encrypt(tensor.T, NONCE)
