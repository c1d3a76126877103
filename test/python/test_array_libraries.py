"""PyTorch, CuPy and JAX on a real GPU."""

import ctypes
import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from python.helpers import FIRST, KEY, LATER, NONCE, reader, run_python, seal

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


class GenericTorch(Torch):
    def __init__(self):
        super().__init__()
        self.stream = self.torch.Stream(device="cuda")

    def current(self):
        return self.stream


class DLPackOnly(CuPy):
    """CuPy's arrays without their array interface, so that nothing names their stream."""

    class Array:
        def __init__(self, array):
            self.array = array
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def zeros(self, size):
        return self.Array(super().zeros(size))

    def fill_late(self, array):
        super().fill_late(array.array)

    def read(self, array):
        return super().read(array.array)


@pytest.fixture(params=[Torch, GenericTorch, CuPy, DLPackOnly])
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


@pytest.mark.parametrize("kind", ["device", "pinned"])
def test_a_dropped_buffer_outlasts_the_work_that_is_queued_on_it(auto, kind):
    library, data = CuPy(), pattern(MIB)
    runtime, target = library.cupy.cuda.runtime, library.zeros(MIB)
    library.fill_late(target)
    library.read(target)
    if kind == "device":
        buffer = auto.device_buffer(MIB)
        address = buffer.__cuda_array_interface__["data"][0]
    else:
        buffer = auto.pinned_buffer(MIB)
        address = ctypes.addressof(buffer.obj)
    auto.copy(data, buffer)
    library.fill_late(target)
    runtime.memcpyAsync(target.data.ptr, address, MIB, runtime.memcpyDefault, library.stream.ptr)
    assert not library.stream.done
    del buffer
    assert library.stream.done
    assert_same(library.read(target), data)


def test_a_capture_in_another_thread_survives_our_calls(auto, cpu):
    torch = pytest.importorskip("torch")
    gcm, counter = gpucrypt.AesGcm(KEY, provider=auto), torch.zeros(1, device="cuda")
    array = torch.zeros(MIB, dtype=torch.uint8, device="cuda")

    def work():
        gpucrypt.BatchGcm(KEY, provider=auto).close()
        buffer = auto.device_buffer(MIB)
        auto.copy(array, buffer)
        return gcm.encrypt(buffer, NONCE)

    with ThreadPoolExecutor(1) as thread, torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        counter += 1
        sealed = thread.submit(work).result()
        counter += 1
    graph.replay()
    assert counter.item() == 2
    assert_same(sealed, gpucrypt.AesGcm(KEY, provider=cpu).encrypt(bytes(MIB), NONCE))


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="fills the GPU, so must run alone")
def test_the_gpu_comes_back_when_pytorchs_cache_is_emptied():
    script = """
import contextlib, gpucrypt, torch
from python.helpers import KEY, NONCE
gcm, array = gpucrypt.AesGcm(KEY), torch.zeros(64, dtype=torch.uint8, device="cuda")
held = []
for bits in range(36, 18, -1):
    with contextlib.suppress(torch.OutOfMemoryError):
        while True:
            held.append(array.new_empty(1 << bits))
del held
try:
    gcm.encrypt(array, NONCE)
except gpucrypt.Error as error:
    print(error)
torch.cuda.empty_cache()
assert gcm.encrypt(array, NONCE) == gcm.encrypt(bytes(64), NONCE)
"""
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch")
    assert b"memory" in run_python("-c", script).stdout.lower()


@pytest.mark.parametrize("dtype", ["f2", "c16", "?", "U3", "i4,i2"])
def test_a_cupy_array_is_taken_whole(auto, dtype):
    cupy = pytest.importorskip("cupy")
    data, gcm = pattern(96), gpucrypt.AesGcm(KEY, provider=auto)
    memory = cupy.asarray(bytearray(data), "u1").data
    array = cupy.ndarray(96 // cupy.dtype(dtype).itemsize, dtype, memory)
    assert gcm.encrypt(array, NONCE) == gcm.encrypt(data, NONCE)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_a_pending_jax_result_is_computed_first(auto, cpu, monkeypatch, dtype):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax, numpy = pytest.importorskip("jax"), pytest.importorskip("numpy")

    @jax.jit
    def slow(matrix):
        for _ in range(20):
            matrix = jax.numpy.sin(matrix @ matrix)
        return matrix[:64].astype(dtype)

    gcm = gpucrypt.AesGcm(KEY, provider=auto)
    gcm.encrypt(slow(jax.numpy.ones((8192, 8192))), NONCE)  # compiles, and starts the GPU
    for value in (0.1, 0.2, 0.3):
        result, before = slow(jax.numpy.full((8192, 8192), value)), auto.counters()["gpu_bytes"]
        assert not result.is_ready()
        sealed = gcm.encrypt(result, NONCE)
        assert auto.counters()["gpu_bytes"] - before == result.nbytes
        plain = gpucrypt.AesGcm(KEY, provider=cpu).decrypt(sealed, NONCE)
        assert_same(plain, numpy.asarray(result).tobytes())
    with pytest.raises(TypeError, match="read-only"):
        gcm.encrypt_into(result, result, NONCE)
