"""Connects the ranks through a c10d store, and runs the thread that advances their calls."""

from __future__ import annotations

import os
import threading
import time
import traceback
import weakref

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from .. import _core

THREAD_NAME = "ucc_rs progress"


class Context:
    """A job of the library. It is closed when its last process group lets go of it, or at exit."""

    def __init__(self, store: Store, rank: int, global_ranks: list[int], timeout: float) -> None:
        self.job = _core.Job(rank, global_ranks, _StoreExchange(store, rank, global_ranks, timeout).allgather)
        # Python joins other threads before it runs the exit handler that ends this one.
        thread = threading.Thread(target=_serve, args=(self.job,), name=THREAD_NAME, daemon=True)
        thread.start()
        weakref.finalize(self, _close, self.job, thread, os.getpid())


def _serve(job: _core.Job) -> None:
    while (callbacks := job.serve()) is not None:
        while callbacks:
            try:
                callbacks.pop(0)()
            except Exception:  # noqa: BLE001 - the other calls still need this thread
                traceback.print_exc()


def _close(job: _core.Job, thread: threading.Thread, process: int) -> None:
    if os.getpid() == process:
        job.close()
        if thread is not threading.current_thread():
            thread.join()


class _StoreExchange:
    """An allgather through rank 0, so that the store serves a few requests for each rank."""

    def __init__(self, store: Store, rank: int, global_ranks: list[int], timeout: float) -> None:
        self._store, self._rank, self._global_ranks, self._timeout = store, rank, global_ranks, timeout
        # A store may outlive a group, and then has the keys of an earlier one of the same name.
        self._generation = store.add(f"ucc_rs/generation/{rank}", 1)
        self._round = 0

    def allgather(self, mine: bytes) -> bytes:
        self._round += 1
        prefix = f"ucc_rs/{self._generation}/{self._round}"
        parts = [f"{prefix}/{rank}" for rank in range(len(self._global_ranks))]
        self._set(parts[self._rank], mine)
        if self._rank != 0:
            self._wait([prefix], parts)
            return self._store.get(prefix)
        self._wait(parts, parts)
        joined = b"".join(self._store.get(part) for part in parts)
        self._set(prefix, joined)
        return joined

    def _set(self, key: str, value: bytes) -> None:
        self._store.set(key, value)  # type: ignore[arg-type]

    def _wait(self, keys: list[str], parts: list[str]) -> None:
        """Polls, as the store's own wait neither takes Ctrl-C nor says who is missing."""
        since = time.monotonic()
        while not self._store.check(keys):
            waited = time.monotonic() - since
            if 0 < self._timeout < waited:
                missing = [
                    rank for rank, part in zip(self._global_ranks, parts, strict=True) if not self._store.check([part])
                ]
                names = ", ".join(f"rank {rank}" for rank in missing or self._global_ranks[:1])
                raise dist.DistBackendError(
                    f"ucc_rs: timed out after {self._timeout:g}s, waiting for {names} to connect"
                )
            time.sleep(min(0.001 + waited / 8, 0.25))
