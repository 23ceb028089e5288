"""The `torch.distributed` backend "ucc_rs".

PyTorch calls `register` through an entry point, possibly in the middle of `import torch`. So this
module imports nothing of PyTorch's at the top, and the backend itself only when a group is made.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Backend, ProcessGroup, _DistributedBackendOptions

__all__ = ["NAME", "register"]

NAME = "ucc_rs"


def register() -> None:
    """Makes the backend known to PyTorch. Only needed if its entry points are off; harmless if repeated."""
    import torch.distributed as dist

    if dist.is_available() and not hasattr(dist.Backend, NAME.upper()):
        dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu", "cuda"])


def _create(options: _DistributedBackendOptions, _backend_options: object) -> ProcessGroup | Backend:
    from . import _dispatch
    from ._group import ProcessGroupUCCRS
    from ._legacy import DROPS_WORK, LegacyProcessGroup

    group = (LegacyProcessGroup if DROPS_WORK else ProcessGroupUCCRS)(options)
    if _dispatch.IS_AVAILABLE:
        if _dispatch.is_mixed(getattr(options, "process_group", None)):
            return _dispatch.DeviceBackend(group)
        _dispatch.attach(group)
    return group
