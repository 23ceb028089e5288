"""Runs collectives on PyTorch's tensors and streams, as its ProcessGroupUCC would.

ucc_run -n 2 python3 torch_streams.py path/to/libucc.so.1
"""

from __future__ import annotations

import ctypes
import queue
import struct
import sys
import threading
import time
from ctypes import byref, c_int, c_void_p
from typing import Any

from torch_gpu import import_or_skip

# From ucc.h.
API_VERSION = (1, 8)
THREAD_MULTIPLE = 2
ALLGATHER, ALLREDUCE, ALLTOALL, BCAST = 1 << 0, 1 << 2, 1 << 3, 1 << 6
DATATYPES = {"torch.int64": 3 << 3, "torch.float32": 11 << 3, "torch.bfloat16": 13 << 3}
MEMORY_CUDA = 1
EE_CUDA_STREAM = 0
EVENT_POST, EVENT_COMPUTE_COMPLETE = 1 << 0, 1 << 2
EVENT = "i4xPNP"

Tensor = Any
torch = import_or_skip("torch")


def record(layout: str, *fields: int | bytes) -> ctypes.Array[ctypes.c_char]:
    """A C structure, with zeros for all the fields that follow these."""
    return ctypes.create_string_buffer(struct.pack(layout, *fields), 256)


def side(tensor: Tensor) -> bytes:
    """A ucc_coll_buffer_info_t."""
    datatype = DATATYPES[str(tensor.dtype)]
    return struct.pack("PQQi", tensor.data_ptr(), tensor.numel(), datatype, MEMORY_CUDA)


class Group:
    """A team of all ranks, and a thread that makes its progress."""

    def __init__(self, path: str) -> None:
        self.ucc = ctypes.CDLL(path)
        self.lib, self.context, self.team, self.ee, config = (c_void_p() for _ in range(5))
        oob = ctypes.create_string_buffer(40)
        self.call("uccx_run_oob", oob)
        self.size, self.rank = struct.unpack_from("II", oob, 32)

        self.call("ucc_lib_config_read", b"TORCH", None, byref(config))
        params = record("Qi", 1, THREAD_MULTIPLE)
        self.call("ucc_init_version", *API_VERSION, params, config, byref(self.lib))
        self.ucc.ucc_lib_config_release(config)

        self.call("ucc_context_config_read", self.lib, None, byref(config))
        params = record("Q8x40s", 1 << 2, oob.raw)
        self.call("ucc_context_create", self.lib, params, config, byref(self.context))
        self.ucc.ucc_context_config_release(config)

        # The mask names the endpoint, its range and the OOB.
        params = record("Q24xQ32x40s", 1 << 2 | 1 << 4 | 1 << 7, self.rank, oob.raw)
        self.call("ucc_team_create_post", byref(self.context), 1, params, byref(self.team))
        while self.call("ucc_team_create_test", self.team) > 0:
            self.call("ucc_context_progress", self.context)

        self.statuses: list[int] = []
        self.requests: queue.Queue[c_void_p | None] = queue.Queue()
        self.thread = threading.Thread(target=self.make_progress, daemon=True)
        self.thread.start()

    def call(self, name: str, *arguments: object) -> int:
        status = int(self.ucc[name](*arguments))
        if status < 0:
            raise RuntimeError(f"{name} gave {status}")
        return status

    def make_progress(self) -> None:
        while request := self.requests.get():
            status = ctypes.cast(request, ctypes.POINTER(c_int)).contents
            while status.value > 0:
                self.call("ucc_context_progress", self.context)
                time.sleep(0)
            self.statuses.append(status.value)
            self.call("ucc_collective_finalize", request)

    def use_stream(self, stream: int) -> None:
        params = record("iPN", EE_CUDA_STREAM, stream, ctypes.sizeof(c_void_p))
        self.call("ucc_ee_create", self.team, params, byref(self.ee))

    def post(self, collective: int, src: Tensor, dst: Tensor) -> None:
        """Puts a collective on the stream. It sums if it reduces, and its root is rank 0."""
        request, posted = c_void_p(), c_void_p()
        args = record("Qi4x40s40s", 0, collective, side(src), side(dst))
        self.call("ucc_collective_init", args, byref(request), self.team)
        event = record(EVENT, EVENT_COMPUTE_COMPLETE, 0, 0, request.value or 0)
        self.call("ucc_collective_triggered_post", self.ee, event)
        self.call("ucc_ee_get_event", self.ee, byref(posted))
        kind, _, _, of = struct.unpack(EVENT, ctypes.string_at(posted, struct.calcsize(EVENT)))
        if (kind, of) != (EVENT_POST, request.value):
            raise RuntimeError("the engine's event is not this post's")
        self.call("ucc_ee_ack_event", self.ee, posted)
        self.requests.put(request)

    def close(self) -> None:
        self.requests.put(None)
        self.thread.join()
        self.call("ucc_team_destroy", self.team)
        self.call("ucc_ee_destroy", self.ee)
        self.call("ucc_context_destroy", self.context)
        self.call("ucc_finalize", self.lib)
        if any(self.statuses):
            raise RuntimeError(f"collectives ended with {self.statuses}")


def check(group: Group, dtype: object, count: int) -> None:
    """Queues an input, a collective and a copy of the result, and only then waits."""
    me, ranks = group.rank, range(group.size)

    def block(source: int, target: int) -> Tensor:
        return ((torch.arange(count) + 3 * source + target) % 7).to(dtype)

    def joined(pairs: list[tuple[int, int]]) -> Tensor:
        return torch.cat([block(*pair) for pair in pairs])

    cases = [
        (ALLREDUCE, block(me, 0), sum(block(rank, 0) for rank in ranks)),
        (ALLGATHER, block(me, 0), joined([(rank, 0) for rank in ranks])),
        (ALLTOALL, joined([(me, r) for r in ranks]), joined([(r, me) for r in ranks])),
        (BCAST, block(me, 0), block(0, 0)),
    ]
    for collective, given, wanted in cases:
        given = given.cuda()
        src = torch.zeros_like(given)
        dst = src if collective == BCAST else torch.zeros_like(wanted).cuda()
        # A long kernel, so that the input is not ready at the post.
        torch.cuda._sleep(10_000_000)
        src.copy_(given)
        group.post(collective, src, dst)
        if not torch.equal(dst.clone().cpu(), wanted):
            raise RuntimeError(f"collective {collective} of {count} {dtype} is wrong on rank {me}")


def main() -> None:
    group = Group(sys.argv[1])
    torch.cuda.set_device(group.rank % torch.cuda.device_count())
    stream = torch.cuda.Stream()
    group.use_stream(stream.cuda_stream)
    with torch.cuda.stream(stream):
        for dtype in (torch.float32, torch.bfloat16, torch.int64):
            for count in (5, 1_000_003):
                check(group, dtype, count)
    group.close()


if __name__ == "__main__":
    main()
