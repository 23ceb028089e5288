"""The group as a device's backend, which a recent PyTorch lets Python provide.

Its dispatcher, its flight recorder and groups with a backend for each device know only those.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend

from . import NAME
from ._group import ProcessGroupUCCRS

IS_AVAILABLE = "rank" in (Backend.__init__.__doc__ or "")


class DeviceBackend(Backend):
    # In PyTorch 2.14, these properties call themselves until the stack overflows, unless overridden.
    supports_coalescing = supports_splitting = supports_shrinking = False
    supports_reconfigure = supports_time_estimate = supports_window = False

    def __init__(self, group: ProcessGroupUCCRS) -> None:
        super().__init__(group.rank(), group.size())  # type: ignore[call-arg,unused-ignore]
        self.group = group

    def getBackendName(self) -> str:
        return NAME

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        self.group.monitored_barrier(getattr(opts, "timeout", opts), wait_all_ranks)


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *args: getattr(self.group, name)(*args)


for _name in (
    *("barrier", "broadcast", "allreduce", "allreduce_coalesced", "reduce", "scatter", "gather", "gather_single"),
    *("allgather", "allgather_coalesced", "all_gather_single", "all_gather_single_coalesced"),
    *("reduce_scatter", "reduce_scatter_single", "reduce_scatter_single_coalesced", "alltoall", "all_to_all_single"),
    *("send", "recv", "recv_anysource", "shutdown", "abort", "set_timeout"),
):
    setattr(DeviceBackend, _name, _forwarded(_name))


def is_mixed(theirs: dist.ProcessGroup | None) -> bool:
    """Whether the group that PyTorch is building has another backend for some device."""
    return theirs is not None and (bool(theirs._device_types) or theirs.name() != "custom")


def attach(group: ProcessGroupUCCRS) -> None:
    """Makes a group its own backend for each device."""
    custom = dist.ProcessGroup.BackendType.CUSTOM
    group._backend = backend = DeviceBackend(weakref.proxy(group))
    for device in group._device_types:
        group._register_backend(torch.device(device), custom, backend)
    group._set_default_backend(custom)
