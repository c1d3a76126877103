"""What child.in_child() runs. The options come from the child's environment."""

import ctypes
import itertools
import os
import random
import time
from pathlib import Path

from provider import meeting
from provider.batches import Batch, Keys
from provider.lists import List
from provider.streams import Stream
from provider.subjects import sample
from support import ciphers, evp
from support.ciphers import KIB, assert_same, pattern
from support.libcrypto import OpenSSLError


def report(library):
    return {
        **library.counters(),
        "pinned_bytes": library.get("pinned_bytes", int),
        "gpu_state": library.get("gpu_state"),
        "gpu_reason": library.get("gpu_reason"),
        "driver_loaded": "libcuda.so" in Path("/proc/self/maps").read_text(),
    }


def options(config=None):
    return evp.load(config and Path(config)).options()


def options_of_two_loads(first, second):
    return [evp.load(**values).options() for values in (first, second)]


def decrypt(names, size, repeats=1):
    """Checks decryption against stock, in ordinary memory. Reports an error in place of raising."""
    library = evp.load()
    for name in names:
        key, iv = ciphers.BY_NAME[name].key_and_iv(random.Random(name))
        data = pattern(size)
        expected = evp.stock().crypt(name, key, iv, data, encrypt=False)
        for _ in range(repeats):
            try:
                assert_same(library.crypt(name, key, iv, data, encrypt=False), expected, name)
            except OpenSSLError as error:
                return {**report(library), "error": str(error)}
    return report(library)


def allocate():
    library = evp.load()
    allocator, found = library.allocator, []
    for kind in ("pinned", "device"):
        try:
            found.append(library.buffer(kind, 4096).kind)
        except MemoryError:
            allocator.release(ctypes.addressof(allocator), None)
    return {**report(library), "allocated": found, "devices": library.get("devices")}


def gpus_tested_for(kind, wrong, started_by_host):
    """Which of three GPUs an allocation starts. One of them may fail its self-test."""
    os.environ.update(STANDIN_DEVICES="3", STANDIN_WRONG_DEVICE=str(wrong))
    standin = ctypes.CDLL("libcuda.so.1")
    if started_by_host is not None:
        standin.cuInit(0)
        standin.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), started_by_host)
    evp.load().buffer(kind, 16)
    return [standin.standin_launches_on(device) > 0 for device in range(3)]


def des_until_the_gpu_joins(patience):
    library, key, data = evp.load(), bytes(range(24)), pattern(64 * KIB)
    expected = evp.stock().crypt("DES-EDE3-ECB", key, None, data) * 128
    states, deadline = [], time.monotonic() + patience
    while library.counters()["gpu_bytes"] == 0 and time.monotonic() < deadline:
        states.append(library.get("gpu_state"))
        assert_same(library.crypt("DES-EDE3-ECB", key, None, data * 128), expected)
    return {**report(library), "states": states}


def kernels_run_by(work):
    """The names of the stand-in's kernels that work() launches."""
    standin = ctypes.CDLL("libcuda.so.1")
    standin.standin_kernel_name.restype = ctypes.c_char_p
    name_of, launches_of = standin.standin_kernel_name, standin.standin_launches_of
    indices = list(itertools.takewhile(name_of, itertools.count()))
    before = [launches_of(index) for index in indices]
    work()
    return [name_of(index).decode() for index in indices if launches_of(index) > before[index]]


def kernels_of_a_gcm_list(sizes, encrypt, kinds):
    messages = List(evp.ours("gpu"), ciphers.BY_NAME["AES-256-GCM"], sizes, encrypt, kinds)
    evp.ours("gpu").get("devices")
    names = kernels_run_by(messages.run)
    messages.check()
    return names


def kernels_of_a_batch():
    batch = Batch(Keys(), [20_000], True)  # too long for the kernel of short messages
    return kernels_run_by(lambda: (batch.enqueue(), batch.check()))


def pinned_nonces(host_pointers):
    os.environ["STANDIN_HOST_POINTERS"] = host_pointers
    batch = Batch(Keys(), [16], True)
    nonces = batch.keys.library.buffer("pinned", batch.ivs[0])
    batch.descriptor.ivs = nonces.address
    try:
        batch.run()
    except OpenSSLError as error:
        return str(error)
    return "accepted"


def meetings(names):
    return meeting.meetings(names)


def unwiped_frees():
    """How many a batch's keys and buffers cause, and then a buffer that nobody wipes."""
    count = ctypes.CDLL("libcuda.so.1").standin_unwiped_frees
    evp.ours("gpu").get("devices")
    start = count()
    batch = Batch(Keys(3), [100, 5000], False)
    batch.enqueue()
    batch.check()
    batch.keys.free()
    for buffer in (*batch.arrays.values(), evp.ours("gpu").buffer("pinned", 100)):
        buffer.release()
    ours = count() - start
    with Stream() as stream:
        address = ctypes.c_void_p()
        stream.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(16))
        stream.call("cuMemsetD8Async", address, 1, ctypes.c_size_t(16), stream.handle)
        stream.call("cuMemFree_v2", address)
    return ours, count() - start


def pinned_bytes_after_updates_from(*kinds):
    """Each update goes to the device, and is long enough to keep several slots busy."""
    library, found = evp.load(), []
    case = sample(ciphers.BY_NAME["AES-256-CTR"], 512 * KIB, encrypt=False)
    library.get("devices")  # starts it
    for kind in kinds:
        found.append(library.get("pinned_bytes", int))
        source, target = library.buffer(kind, case.source), library.buffer("device", 512 * KIB)
        context = case.start(library)
        context.set_memory(source.kind, target.kind)
        context.update_at(target.address, source.address, source.size)
        case.check(target.read())
    return [*found, library.get("pinned_bytes", int)]
