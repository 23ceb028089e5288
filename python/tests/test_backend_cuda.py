"""The triggered post, on the emulated driver. PyTorch cannot run on that, so this uses raw addresses.

UCC_TEST_EMULATOR names the folder with the `libcuda.so.1` that CMake builds from c_tests/emulator.
"""

import ctypes
import os
from array import array

import pytest
from launcher import PATIENCE, launch

dist = pytest.importorskip("torch.distributed")

EMULATOR = os.environ.get("UCC_TEST_EMULATOR")
pytestmark = pytest.mark.skipif(not EMULATOR, reason="UCC_TEST_EMULATOR is not set")

ADDRESS, SIZE = ctypes.c_uint64, ctypes.c_size_t


class Device:
    def __init__(self, folder):
        self.driver, self.stream, context = ctypes.CDLL(f"{folder}/libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)

    def call(self, name, *args):
        assert getattr(self.driver, name)(*args) == 0, name

    def full(self, count, value):
        """Integers that are written in the stream's order, as a kernel's results are."""
        address = ADDRESS()
        self.call("cuMemAlloc_v2", ctypes.byref(address), SIZE(4 * count))
        self.call("cuMemsetD32Async", address, value, SIZE(count), self.stream)
        return address.value, 4 * count

    def read(self, run):
        numbers = array("i", bytes(run[1]))
        self.call("cuStreamSynchronize", self.stream)
        self.call("cuMemcpyDtoH_v2", ctypes.c_void_p(numbers.buffer_info()[0]), ADDRESS(run[0]), SIZE(run[1]))
        return numbers.tolist()


def on_stream(folder):
    me, world, device = dist.get_rank(), dist.group.WORLD, Device(folder)
    stream, operations = world._context.job.stream(device.stream.value), []

    def post(kind, src, dst, root=0, reduction=None, envelope=None):
        operations.append(world._group.post(kind, src, dst, root, reduction, envelope, stream, PATIENCE, True, None))

    for count in (3, 20_000):
        # The second call's input is the first's result, and only the stream orders them.
        total, both = device.full(count, me + 1), device.full(2 * count, 0)
        post("allreduce", None, total, reduction=("int32", "sum"))
        post("allgather", total, both)
        assert device.read(both) == [3] * 2 * count

        parts = [device.full(count + rank, 0) for rank in range(2)]
        post("allgatherv", device.full(count + me, me + 5), (0, parts))
        assert [device.read(part) for part in parts] == [[5] * count, [6] * (count + 1)]

        for tag in (0, 1 << 16):
            message = device.full(count, me + 8)
            post("bcast", *((message, None) if me == 1 else (None, message)), root=1, envelope=(1 - me, tag))
            assert device.read(message) == [9] * count

    post("allreduce", None, (0, 0), reduction=("float32", "sum"))
    assert all(operation.wait(0) and operation.failure is None for operation in operations)


def test_calls_are_ordered_on_a_stream():
    launch(on_stream, 2, EMULATOR, env=lambda rank: {"UCC_TLS": "^nccl"})
