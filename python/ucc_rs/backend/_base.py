"""A process group's life, what PyTorch asks it about itself, and how it posts a call."""

from __future__ import annotations

import weakref
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Store, _DistributedBackendOptions

from . import NAME
from ._context import Context
from ._cuda import Streams, StreamWork
from ._staging import Blocks, Run, Staging
from ._work import HostWork, JointWork, Work


class GroupBase(dist.ProcessGroup):
    """PyTorch takes it as the process group itself, so that Python's calls skip the dispatcher."""

    # Its backend for every device. Where Python cannot provide one, the group stands in for it.
    _backend: object = None
    supports_coalescing = supports_splitting = False

    def __init__(self, options: _DistributedBackendOptions) -> None:
        self._rank, self._size = options.group_rank, options.group_size
        super().__init__(self._rank, self._size)  # type: ignore[call-overload,call-arg,arg-type,unused-ignore]
        self._name, self._description = str(options.group_id), ""
        self._store, self._timeout = options.store, options.timeout.total_seconds()
        global_ranks = list(options.global_ranks_in_group or range(self._size))
        world = dist.group.WORLD
        # A group that lists no global ranks stands alone, with a store of its own.
        shared = world._context if isinstance(world, GroupBase) and options.global_ranks_in_group else None
        context = shared or Context(self._store, self._rank, global_ranks, self._timeout)
        self._context: Context | None = context
        self._group = context.job.group(global_ranks if shared else list(range(self._size)))
        if world is None:
            self._group.set_name("default_pg")
        self._streams = Streams(context.job)
        self._batch: list[Work] | None = None
        # PyTorch 2.6 destroys a group only by letting go of it.
        weakref.finalize(self, self._group.destroy, False)
        if not shared:
            # The store may live in rank 0, which must not exit while others still read it.
            self._post("barrier", Staging(), None, None, [], None).wait()

    def shutdown(self) -> None:
        self._group.destroy(False)
        self._context = None

    def abort(self) -> None:
        self._group.destroy(True)
        self._context = None

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()

    def get_group_store(self) -> Store:
        return self._store

    def getBackendName(self) -> str:
        return NAME

    def _get_backend_name(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description
        self._group.set_name("" if description == "undefined" else description)

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device("cpu"), torch.device("cuda")]

    def _get_backend(self, device: torch.device) -> Any:
        return self._backend or self

    def _start_coalescing(self, device: torch.device) -> None:
        self._batch = []

    def _end_coalescing(self, device: torch.device) -> Work:
        parts, self._batch = self._batch or [], None
        return JointWork(parts, [tensor for part in parts for tensor in part._outputs])

    start_coalescing, end_coalescing = _start_coalescing, _end_coalescing

    def _post(
        self,
        kind: str,
        staging: Staging,
        src: Run | Blocks | None,
        dst: Run | Blocks | None,
        outputs: list[Tensor],
        opts: object,
        root: int = 0,
        reduction: tuple[str, str] | None = None,
        envelope: tuple[int, int] | None = None,
    ) -> Work:
        """Runs a call to its end if `opts` say that the caller will wait, as only recent PyTorch's do."""
        is_async, limit = getattr(opts, "asyncOp", True), getattr(opts, "timeout", None)
        timeout = limit.total_seconds() if limit is not None and limit.days >= 0 else self._timeout
        name = kind if envelope is None else "send" if dst is None else "recv"
        device, finishers = staging.device, staging.finishers
        stream = None if device is None else self._streams.current(device)
        operation = self._group.post(
            kind, src, dst, root, reduction, envelope, stream, timeout, is_async or bool(stream), staging.owners
        )
        work: Work
        if device is not None:
            work = StreamWork(name, operation, finishers, outputs, device)
        else:
            work = HostWork(name, operation, finishers, outputs)
            try:
                if not is_async:
                    work.wait()
            finally:
                # Also after Ctrl-C, as the call goes on.
                if finishers:
                    work.when_settled()
        if self._batch is not None:
            self._batch.append(work)
        return work
