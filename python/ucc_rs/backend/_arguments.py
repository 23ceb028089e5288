"""The forms in which PyTorch and its users pass tensors to a process group, and their checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor


def one(tensors: Sequence[Tensor] | Tensor) -> Tensor:
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1 or not isinstance(tensors[0], Tensor):
        raise ValueError("expected one tensor for each process")
    return tensors[0]


def for_each_rank(tensors: Sequence[Any], size: int, like: Tensor) -> list[Tensor]:
    """A list, or a list of one list, with a tensor of `like`'s dtype for each rank."""
    if len(tensors) == 1 and not isinstance(tensors[0], Tensor):
        tensors = tensors[0]
    if len(tensors) != size:
        raise ValueError(f"expected a list of {size} tensors, one for each rank, but got {len(tensors)}")
    for tensor in tensors:
        same_dtype(tensor, like)
    return list(tensors)


def same_dtype(tensor: Tensor, other: Tensor) -> None:
    if tensor.dtype != other.dtype:
        raise ValueError(f"the tensors of a call must have one dtype, but there are {tensor.dtype} and {other.dtype}")


def root_of(opts: Any) -> int:
    """`opts` is a collective's options, the root itself, or None."""
    return int(getattr(opts, "rootRank", opts or 0))


def split_lengths(tensor: Tensor, splits: Sequence[int], size: int) -> list[int]:
    """The bytes of each rank's rows. No splits stand for equal ones."""
    rows = tensor.shape[0] if tensor.dim() else 1
    splits = [int(split) for split in splits] or [rows // size] * size
    if len(splits) != size or min(splits) < 0 or sum(splits) != rows:
        raise ValueError(f"split sizes {splits} do not divide {rows} rows among {size} ranks")
    return [split * (tensor.nbytes // max(rows, 1)) for split in splits]
