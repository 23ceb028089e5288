"""The handles of calls on CPU tensors, and of several calls as one."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import cast

import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _create_work_from_future
from torch.futures import Future

from .. import _core
from ._context import THREAD_NAME


class Work(dist.Work):
    """What all handles share."""

    _future: Future[list[Tensor]] | None = None
    _error: Exception | None = None
    _outputs: list[Tensor]

    def is_success(self) -> bool:
        return self.is_completed() and self._error is None

    def exception(self) -> Exception | None:
        return self._error if self.is_completed() else None

    def synchronize(self) -> None:
        self.wait()

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs


class HostWork(Work):
    """Whichever thread first sees the operation's end runs the finishers."""

    _is_settled = False
    _source: int | None = None

    def __init__(
        self, name: str, operation: _core.Operation, finishers: list[Callable[[], object]], outputs: list[Tensor]
    ) -> None:
        dist.Work.__init__(self)
        self._name, self._operation, self._finishers, self._outputs = name, operation, finishers, outputs
        self._lock = threading.RLock()
        self._callbacks: list[Callable[[], object]] = []

    def is_completed(self) -> bool:
        if not self._is_settled and self._operation.test():
            self._settle()
        return self._is_settled

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self._is_settled:
            seconds = timeout.total_seconds() if timeout else 0.0
            if not self._operation.wait(seconds):
                awaited = self._operation.awaited or "its own work"
                raise dist.DistBackendError(f"ucc_rs: {self._name} still waits for {awaited} after {seconds:g}s")
            self._settle()
        if self._error is not None:
            raise self._error
        return True

    def get_future(self) -> Future[list[Tensor]]:
        if self._future is None:
            self._future = future_of([self], self._outputs)
        return self._future

    def _source_rank(self) -> int:
        self.wait()
        source = self._operation.source if self._source is None else self._source
        if source is None:
            raise RuntimeError("only a receive has a source rank")
        return source

    source_rank = _source_rank

    def when_settled(self, callback: Callable[[], object] | None = None) -> None:
        """Has it settled although nobody waits, and then `callback` called."""
        with self._lock:
            if not self._is_settled:
                self._callbacks += [callback] if callback else []
                callback = None
        if callback:
            callback()
        elif not self._operation.watch(self._settle):
            self._settle()

    def _settle(self) -> None:
        with self._lock:
            if self._is_settled:
                return
            if (failure := self._operation.failure) is not None:
                self._error = dist.DistBackendError(f"ucc_rs: {self._name} failed: {failure}")
            elif self._finishers:
                self._finish()
            self._is_settled = True
        while self._callbacks:
            self._callbacks.pop(0)()

    def _finish(self) -> None:
        try:
            for finisher in self._finishers:
                finisher()
        except Exception as error:  # noqa: BLE001 - `wait` raises it
            self._error = error
        self._finishers = []


class JointWork(Work):
    """Several calls as one. With none, it has ended."""

    def __init__(self, parts: Sequence[Work], outputs: list[Tensor]) -> None:
        dist.Work.__init__(self)
        self._parts, self._outputs = parts, outputs

    def is_completed(self) -> bool:
        is_completed = all(part.is_completed() for part in self._parts)
        self._error = next((part._error for part in self._parts if part._error is not None), None)
        return is_completed

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(part.wait(timeout or timedelta(0)) for part in self._parts)

    def get_future(self) -> Future[list[Tensor]]:
        if self._future is None:
            self._future = future_of(self._parts, self._outputs)
        return self._future


def future_of(parts: Sequence[Work], outputs: list[Tensor]) -> Future[list[Tensor]]:
    """A future of `outputs`, which fails as the first of `parts` that does."""
    on_host = [part for part in parts if isinstance(part, HostWork)]
    trigger: Future[None] = Future(devices=[*{tensor.device for tensor in outputs if tensor.is_cuda}])

    def conclude(_: object) -> list[Tensor]:
        for part in parts:
            part.wait()
        return outputs

    # An exception from a callback is the only kind that C++ code, such as DDP's reducer, sees as one.
    future = trigger.then(conclude)
    if threading.current_thread().name == THREAD_NAME:
        # A callback may wait for the future, as PowerSGD's does, on the thread that would complete it.
        for part in on_host:
            part._operation.wait(0.0)
    _follow(on_host, trigger)
    return future


def _follow(parts: list[HostWork], trigger: Future[None]) -> None:
    """Completes `trigger` when the last of `parts` has ended."""
    while parts and parts[-1].is_completed():
        parts.pop()
    if parts:
        parts.pop().when_settled(partial(_follow, parts, trigger))
    else:
        trigger.set_result(None)


def finished(outputs: list[Tensor]) -> Work:
    return JointWork((), outputs)


def for_join(work: Work) -> Work:
    """A handle that is all C++ if `Join` has made the call, and otherwise `work`.

    DDP gives that handle to its reducer and lets go of the Python half, without which it never ends.
    """
    frame = sys._getframe(1).f_back
    for _ in range(5):
        if frame is None:
            break
        if frame.f_code.co_name == "notify_join_context":
            return cast(Work, _create_work_from_future(work.get_future()))
        frame = frame.f_back
    return work
