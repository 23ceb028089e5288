"""For a PyTorch whose C++ code lets go of the Python half of a `Work`, and then waits for ever."""

from __future__ import annotations

import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _create_work_from_future
from torch.futures import Future

from ._group import ProcessGroupUCCRS
from ._work import JointWork, Work

DROPS_WORK = torch.__version__ < "2.8"

# C++ code has no frame, so only these modules are known to get the `Work` themselves.
_PYTHON_CALLERS = ("torch.distributed.distributed_c10d", ProcessGroupUCCRS.__module__)

_unclaimed: set[Work] = set()


class _HeldWork(JointWork):
    """Lives until its caller has waited for it, or has taken its future."""

    def __init__(self, work: Work) -> None:
        super().__init__([work], work._outputs)
        _unclaimed.add(self)

    def wait(self, timeout: timedelta | None = None) -> bool:
        try:
            return super().wait(timeout)
        finally:
            _unclaimed.discard(self)

    def get_future(self) -> Future[list[Tensor]]:
        _unclaimed.discard(self)
        return super().get_future()


def _for_cpp(method: Callable[..., Work]) -> Callable[..., dist.Work]:
    def call(*args: Any, **kwargs: Any) -> dist.Work:
        work, caller = method(*args, **kwargs), sys._getframe().f_back
        if caller is not None and caller.f_globals.get("__name__") in _PYTHON_CALLERS:
            return work
        if len(work._outputs) <= 1 or not isinstance(work, JointWork):
            return _HeldWork(work)
        # A functional collective waits once for each output, so it gets a handle that is all C++.
        work.wait()
        return _create_work_from_future(work.get_future())

    return call


class LegacyProcessGroup(ProcessGroupUCCRS):
    """Wraps the methods that such a PyTorch's C++ code can call."""


for _name in (
    "allgather",
    "allgather_into_tensor_coalesced",
    "allreduce",
    "allreduce_coalesced",
    "alltoall_base",
    "barrier",
    "broadcast",
    "reduce_scatter",
    "reduce_scatter_tensor_coalesced",
):
    setattr(LegacyProcessGroup, _name, _for_cpp(getattr(ProcessGroupUCCRS, _name)))
