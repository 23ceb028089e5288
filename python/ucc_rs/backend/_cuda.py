"""Calls on CUDA tensors, which the library enqueues on a stream before its post returns."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from .. import _core
from ._work import Work, future_of


class Streams:
    """The library's handles for PyTorch's streams, which are never destroyed."""

    def __init__(self, job: _core.Job) -> None:
        self._job = job
        self._handles: dict[tuple[int, int], _core.Stream] = {}
        self._channels: dict[tuple[torch.device, int, bool], torch.cuda.Stream] = {}

    def current(self, device: torch.device) -> _core.Stream:
        stream = torch.cuda.current_stream(device)
        key = (device.index, stream.cuda_stream)
        if key not in self._handles:
            with torch.cuda.device(device):
                if stream.cuda_stream == 0:
                    # That is the stream of the thread's context, which only a call makes current.
                    stream.query()
                self._handles[key] = self._job.stream(stream.cuda_stream)
        return self._handles[key]

    @contextmanager
    def channel(self, tensor: Tensor, peer: int, sends: bool) -> Iterator[None]:
        """Switches to the stream of one direction of a pair, so that a receive holds up no later send."""
        key = (tensor.device, peer, sends)
        if key not in self._channels:
            self._channels[key] = _new_stream(tensor.device)
        stream = self._channels[key]
        stream.wait_stream(torch.cuda.current_stream(tensor.device))
        tensor.record_stream(stream)
        with torch.cuda.stream(stream):
            yield


def _new_stream(device: torch.device) -> torch.cuda.Stream:
    """From the driver, as PyTorch hands out the same few streams again and again."""
    handle, non_blocking = ctypes.c_void_p(), 1
    with torch.cuda.device(device):
        torch.cuda.default_stream(device).query()
        if status := ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), non_blocking):
            raise RuntimeError(f"cuStreamCreate failed with CUDA error {status}")
    return torch.cuda.ExternalStream(handle.value, device)  # type: ignore[no-untyped-call,unused-ignore]


class StreamWork(Work):
    """As with NCCL, waiting orders the current stream behind the call, and does not block."""

    def __init__(
        self,
        name: str,
        operation: _core.Operation,
        finishers: list[Callable[[], object]],
        outputs: list[Tensor],
        device: torch.device,
    ) -> None:
        dist.Work.__init__(self)
        self._name, self._operation, self._outputs, self._device = name, operation, outputs, device
        self._check()
        for finisher in finishers:
            finisher()
        self._event = torch.cuda.current_stream(device).record_event()

    def is_completed(self) -> bool:
        return self._has_failed() or bool(self._event.query())

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout and not self._operation.wait(timeout.total_seconds()):
            raise dist.DistBackendError(f"ucc_rs: {self._name} has not ended after {timeout.total_seconds():g}s")
        self._check()
        torch.cuda.current_stream(self._device).wait_event(self._event)
        return True

    def get_future(self) -> Future[list[Tensor]]:
        return future_of([self], self._outputs)

    def _has_failed(self) -> bool:
        if self._operation.test() and (failure := self._operation.failure) is not None:
            self._error = dist.DistBackendError(f"ucc_rs: {self._name} failed: {failure}")
        return self._error is not None

    def _check(self) -> None:
        if self._has_failed() and self._error is not None:
            raise self._error
