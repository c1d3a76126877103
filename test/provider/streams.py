"""The streams and graphs of a CUDA program, through the driver or the stand-in."""

import contextlib
import ctypes
import gc
import threading

from support.libcrypto import declare

NON_BLOCKING = 1
DELAY_MICROSECONDS = 100_000
LONGEST_HOLD_SECONDS = 10
_libc = ctypes.CDLL(None)


class Stream:
    """A stream of the first GPU, whose context is current inside `with`."""

    def __init__(self, default=False, own_context=False):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        declare(
            self.cuda,
            cuLaunchHostFunc="i:ppp",
            cuMemcpyAsync="i:ppzp",
            cuGraphInstantiateWithFlags="i:ppz",
        )
        self.default, self.own_context = default, own_context
        self.context, self.handle = ctypes.c_void_p(), ctypes.c_void_p()

    def __enter__(self):
        self.call("cuInit", 0)
        if self.own_context:
            self.call("cuCtxCreate_v2", ctypes.byref(self.context), 0, 0)
        else:
            self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)
            self.call("cuCtxPushCurrent_v2", self.context)
        if not self.default:
            self.call("cuStreamCreate", ctypes.byref(self.handle), NON_BLOCKING)
        return self

    def __exit__(self, *_):
        self.wait()
        if self.handle:
            self.call("cuStreamDestroy_v2", self.handle)
        self.call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def call(self, name, *arguments):
        assert getattr(self.cuda, name)(*arguments) == 0, name

    def wait(self):
        self.call("cuStreamSynchronize", self.handle)

    def copy(self, target, source):
        self.call("cuMemcpyAsync", target.address, source.address, source.size, self.handle)

    def _run_on_host(self, function, argument):
        self.call("cuLaunchHostFunc", self.handle, ctypes.cast(function, ctypes.c_void_p), argument)

    def delay(self):
        self._run_on_host(_libc.usleep, DELAY_MICROSECONDS)

    def copy_late(self, target, source):
        """Returns at once. Whoever doesn't wait for the stream sees the old target."""
        self.delay()
        self.copy(target, source)
        assert self.cuda.cuStreamQuery(self.handle) != 0, "the stream is idle already"

    @contextlib.contextmanager
    def held(self):
        """Nothing that is queued inside the block runs before its end."""
        gc.collect()  # A buffer that was released inside the block would wait for ever.
        self._semaphore = (ctypes.c_uint64 * 8)()
        _libc.sem_init(self._semaphore, 0, 0)
        self._run_on_host(_libc.sem_wait, self._semaphore)
        # So that a call which waits fails its test, and doesn't hang it.
        alarm = threading.Timer(LONGEST_HOLD_SECONDS, _libc.sem_post, [self._semaphore])
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            _libc.sem_post(self._semaphore)

    @contextlib.contextmanager
    def capture(self):
        """Gives a graph that, after the block, holds what was queued inside it."""
        graph, captured = Graph(self), ctypes.c_void_p()
        self.call("cuStreamBeginCapture_v2", self.handle, 0)
        try:
            yield graph
        finally:
            self.call("cuStreamEndCapture", self.handle, ctypes.byref(captured))
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(graph.handle), captured, 0)


class Graph:
    def __init__(self, stream):
        self.stream, self.handle = stream, ctypes.c_void_p()

    def launch(self):
        self.stream.call("cuGraphLaunch", self.handle, self.stream.handle)
