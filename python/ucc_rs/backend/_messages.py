"""Send and receive."""

from __future__ import annotations

from collections import defaultdict, deque
from contextlib import nullcontext

import torch
from torch import Tensor
from torch._C._distributed_c10d import _DistributedBackendOptions
from torch.futures import Future

from ._arguments import one
from ._base import GroupBase
from ._staging import Staging, overwrite
from ._work import HostWork, JointWork, Work, finished


class Messages(GroupBase):
    def __init__(self, options: _DistributedBackendOptions) -> None:
        super().__init__(options)
        self._to_self: defaultdict[int, deque[tuple[bool, Tensor]]] = defaultdict(deque)

    def send(self, tensors: list[Tensor], dstRank: int, tag: int = 0) -> Work:
        return self._transfer(one(tensors), dstRank, tag, sends=True)

    def recv(self, tensors: list[Tensor], srcRank: int, tag: int = 0) -> Work:
        work = self._transfer(one(tensors), srcRank, tag, sends=False)
        if isinstance(work, HostWork):
            work._source = srcRank
        return work

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> Work:
        staging, tensor = Staging(), one(tensors)
        if not tensor.is_cpu:
            raise ValueError("only a CPU tensor can be received from any source")
        dst = staging.write(_not_empty(tensor))
        operation = self._group.receive_any(dst, _unsigned(tag), self._timeout, staging.owners)
        work = HostWork("recv", operation, staging.finishers, [tensor])
        if staging.finishers:
            work.when_settled()
        return work

    def _transfer(self, tensor: Tensor, peer: int, tag: int, *, sends: bool) -> Work:
        if not 0 <= peer < self._size:
            raise ValueError(f"rank {peer} is outside the group of {self._size}")
        staging, envelope = Staging(), (peer, _unsigned(tag))
        if peer == self._rank:
            return self._transfer_to_self(tensor, tag, sends)
        with self._streams.channel(tensor, peer, sends) if tensor.is_cuda else nullcontext():
            message = _not_empty(tensor)
            src, dst = (staging.read(message), None) if sends else (None, staging.write(message))
            root = self._rank if sends else peer
            return self._post("bcast", staging, src, dst, [tensor], None, root, None, envelope)

    def _transfer_to_self(self, tensor: Tensor, tag: int, sends: bool) -> Work:
        """The second of the two calls copies. As with NCCL, both must be posted before either is waited for."""
        waiting = self._to_self[tag]
        if not waiting or waiting[0][0] == sends:
            waiting.append((sends, tensor))
            return _Unmatched(waiting, tensor)
        src, dst = (tensor, waiting[0][1]) if sends else (waiting[0][1], tensor)
        if (src.dtype, src.numel()) != (dst.dtype, dst.numel()):
            raise ValueError("a rank's send to itself and its receive differ in dtype or length")
        overwrite(dst, src.detach().reshape(dst.shape))
        waiting.popleft()
        if not waiting:
            del self._to_self[tag]
        return finished([tensor])


class _Unmatched(JointWork):
    """The first half of a rank's message to itself."""

    def __init__(self, waiting: deque[tuple[bool, Tensor]], tensor: Tensor) -> None:
        super().__init__((), [tensor])
        self._waiting, self._entry = waiting, waiting[-1]

    def is_completed(self) -> bool:
        return all(entry is not self._entry for entry in self._waiting)

    def wait(self, timeout: object = None) -> bool:
        if not self.is_completed():
            raise RuntimeError("a rank must post both its send to itself and the receive before it waits")
        return True

    def get_future(self) -> Future[list[Tensor]]:
        self.wait()
        return super().get_future()


def _not_empty(tensor: Tensor) -> Tensor:
    """A byte stands in for an empty tensor, so that there is a message to wait for and to find."""
    return tensor if tensor.numel() else torch.zeros(1, dtype=torch.uint8, device=tensor.device)


def _unsigned(tag: int) -> int:
    if not -(2**31) <= tag < 2**32:
        raise ValueError(f"tag {tag} does not fit 32 bits")
    return tag % 2**32
