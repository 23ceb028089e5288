"""Tensors as the runs of bytes that the library takes, through copies where they are none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor

Run = tuple[int, int]
"""An address and a length."""
Blocks = tuple[int, list[Run]]
"""A base address, and the offset and length of each rank's block."""

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class Staging:
    """The memory of one call: what must outlive it, and what is left to do after it."""

    __slots__ = ("device", "finishers", "owners")

    def __init__(self) -> None:
        self.device: torch.device | None = None
        self.owners: list[object] = []
        self.finishers: list[Callable[[], object]] = []

    def read(self, tensor: Tensor) -> Run:
        """An input."""
        tensor = self._admit(tensor)
        return self._run(tensor if _is_flat(tensor) else _flat_copy(tensor, tensor.dtype))

    def write(self, tensor: Tensor, dtype: torch.dtype | None = None, *, is_input: bool = False) -> Run:
        """An output, which the library sees as `dtype`."""
        tensor = self._admit(tensor)
        if dtype is None and _is_flat(tensor):
            return self._run(tensor)
        if any(stride == 0 and size > 1 for stride, size in zip(tensor.stride(), tensor.shape, strict=True)):
            raise ValueError("an output must not be an expanded tensor, whose elements share memory")
        flat = (_flat_copy if is_input else _flat_like)(tensor, dtype or tensor.dtype)
        self.finishers.append(partial(overwrite, tensor, flat))
        return self._run(flat)

    def read_each(self, tensors: Sequence[Tensor]) -> Blocks:
        return _blocks([self.read(tensor) for tensor in tensors])

    def write_each(self, tensors: Sequence[Tensor]) -> Blocks:
        return _blocks([self.write(tensor) for tensor in tensors])

    def _admit(self, tensor: Tensor) -> Tensor:
        if type(tensor) not in _PLAIN_TYPES:
            tensor = unwrapped(tensor)
        if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
            raise ValueError("only dense tensors are served, and sparse COO tensors by all_reduce")
        device = None if tensor.is_cpu else tensor.device
        if device is not None and (device.type != "cuda" or torch.version.hip):
            raise ValueError(f"only CPU and CUDA tensors are served, not those on {device}")
        if device != self.device and self.owners:
            raise ValueError("the tensors of a call must be on one device")
        self.device = device
        return tensor

    def _run(self, tensor: Tensor) -> Run:
        # The storage, as the tensor may be given another meanwhile.
        storage, address, length = tensor.untyped_storage(), tensor.data_ptr(), tensor.nbytes
        if length and (not address or address + length > storage.data_ptr() + storage.nbytes()):
            raise ValueError("a tensor's storage is freed, or smaller than the tensor")
        self.owners.append(storage)
        return address, length


def unwrapped(tensor: Tensor) -> Tensor:
    """The tensor that has the memory. That of a functional collective has it only once that has ended."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected a tensor, but got {type(tensor).__name__}")
    if hasattr(tensor, "trigger_wait"):
        return unwrapped(tensor.trigger_wait())
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        raise ValueError(f"a {type(tensor).__name__} has no memory of its own; pass a plain tensor")
    return tensor


def overwrite(tensor: Tensor, values: Tensor) -> None:
    """Copies as a collective writes: unseen by autograd, on any thread and in any mode."""
    with torch.inference_mode():
        tensor.data.copy_(values)


def packed(address: int, lengths: Sequence[int]) -> Blocks:
    """Blocks that follow each other."""
    return address, list(zip(accumulate(lengths, initial=0), lengths, strict=False))


def _blocks(runs: list[Run]) -> Blocks:
    """Relative to the first, so that chunks of one tensor make the same call wherever that lies."""
    base = min((address for address, length in runs if length), default=0)
    return base, [(address - base if length else 0, length) for address, length in runs]


def _is_flat(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _flat_like(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.empty(tensor.shape, dtype=dtype, device=tensor.device)


def _flat_copy(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return _flat_like(tensor, dtype).copy_(tensor.detach())
