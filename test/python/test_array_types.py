"""Every element type is taken whole, and an array whose bytes aren't its values is refused."""

import gc
import weakref

import pytest
from python.helpers import KEY, NONCE, reader, seal

import gpucrypt
from support.ciphers import pattern

DATA = pattern(96)
TORCH_TYPES = ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2", "uint16", "complex64"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def gcm(auto):
    return gpucrypt.AesGcm(KEY, provider=auto)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def numpy():
    return pytest.importorskip("numpy")


def check_both_ways(provider, array):
    """`array` holds DATA."""
    gcm = gpucrypt.AesGcm(KEY, provider=provider)
    expected = gcm.encrypt(DATA, NONCE)
    assert gcm.encrypt(array, NONCE) == expected
    assert gcm.encrypt_into(array, array, NONCE) == expected[-16:]
    assert reader(provider, seal(provider, array)).read() == expected[:-16]
    assert reader(provider, seal(provider, DATA + b"more")).readinto(array) == len(DATA)
    assert gcm.encrypt(array, NONCE) == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", TORCH_TYPES)
def test_tensors(auto, torch, device, dtype):
    padded = torch.tensor(list(bytes(16) + DATA + bytes(16)), dtype=torch.uint8, device=device)
    check_both_ways(auto, padded[16:-16].view(getattr(torch, dtype)).reshape(2, -1))
    assert bytes(padded.tolist()) == bytes(16) + DATA + bytes(16)


@pytest.mark.parametrize("device", DEVICES)
def test_tensors_whose_memory_is_not_their_values(gcm, torch, device):
    numbers = torch.tensor([[1 + 2j, 3 + 4j], [5 + 6j, 7 + 8j]], device=device)
    for tensor, message in (
        (numbers.conj(), "resolve_conj"),
        (numbers[0, :1].conj().imag, "resolve_neg"),
        (numbers.T, "contiguous"),
        (numbers[0, :1].expand(4), "contiguous"),
        (numbers.to_sparse(), "sparse"),
        (numbers.to("meta"), "meta"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            gcm.encrypt(tensor, NONCE)
    parameter = torch.nn.Parameter(numbers)
    assert gcm.encrypt(parameter, NONCE) == gcm.encrypt(numbers, NONCE)
    with pytest.raises(TypeError, match="detach"):
        gcm.encrypt_into(parameter, parameter, NONCE)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2", "M8[s]", "U3", "i4,m8[s]"])
def test_numpy_arrays(auto, gcm, numpy, dtype):
    if "float" in dtype:
        pytest.importorskip("ml_dtypes")
    array = numpy.frombuffer(bytearray(DATA), dtype).reshape(2, -1)
    check_both_ways(auto, array)
    with pytest.raises(ValueError, match="contiguous"):
        gcm.encrypt(array.T, NONCE)
    with pytest.raises(TypeError, match="read-only"):
        gcm.encrypt_into(DATA, numpy.frombuffer(DATA, dtype), NONCE)
    with pytest.raises(TypeError, match="pointers"):
        gcm.encrypt(numpy.zeros(2, [("a", dtype), ("b", object)]), NONCE)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_jax_arrays_on_the_host(gcm, numpy, monkeypatch, dtype):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    array = jax.device_put(numpy.frombuffer(DATA, dtype), jax.devices("cpu")[0])
    assert gcm.encrypt(array, NONCE) == gcm.encrypt(DATA, NONCE)
    with pytest.raises(TypeError, match="read-only"):
        gcm.encrypt_into(array, array, NONCE)


class DLPackOnly:
    def __init__(self, array, **forced):
        self.__dlpack__ = lambda **options: array.__dlpack__(**options, **forced)
        self.__dlpack_device__ = array.__dlpack_device__


def test_a_host_array_with_dlpack_alone(auto, gcm, numpy):
    array = numpy.frombuffer(bytearray(DATA), "f4").reshape(2, 3, 4).copy()
    check_both_ways(auto, DLPackOnly(array))
    assert gcm.encrypt(DLPackOnly(array[0, 0, 1, ...]), NONCE) == gcm.encrypt(DATA[4:8], NONCE)
    with pytest.raises(ValueError, match="contiguous"):
        gcm.encrypt(DLPackOnly(array[:, ::2]), NONCE)
    for out in (DLPackOnly(numpy.frombuffer(DATA, "f4")), DLPackOnly(array, copy=True)):
        with pytest.raises(TypeError, match="read-only"):
            gcm.encrypt_into(DATA, out, NONCE)
    alive = weakref.ref(array)
    del array, out
    gc.collect()
    assert alive() is None
