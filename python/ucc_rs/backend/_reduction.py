"""PyTorch's dtypes and reduce operations in the library's terms."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed import ReduceOp

_OPS = {
    "SUM": "sum",
    "PREMUL_SUM": "sum",
    "AVG": "avg",
    "PRODUCT": "prod",
    "MIN": "min",
    "MAX": "max",
    "BAND": "band",
    "BOR": "bor",
    "BXOR": "bxor",
}
_BOOLEAN_OPS = {"sum": "lor", "max": "lor", "bor": "lor", "prod": "land", "min": "land", "band": "land", "bxor": "lxor"}
_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FLOATS = {"float16", "bfloat16", "float32", "float64"}
_COMPLEX_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


class Reduction(NamedTuple):
    names: tuple[str, str]
    """The library's datatype and operation."""
    widened: torch.dtype | None = None
    """The dtype to compute in, if the library has no arithmetic for the tensor's."""
    factor: float | Tensor | None = None
    """What each rank multiplies its input by."""

    def operand(self, tensor: Tensor) -> Tensor:
        """An input as the library is to reduce it. The tensor itself is left alone."""
        if self.widened is not None:
            tensor = tensor.detach().to(self.widened)
        return tensor if self.factor is None else (tensor.detach() * self.factor).to(tensor.dtype).view(tensor.shape)


def reduction_of(dtype: torch.dtype, opts: Any) -> Reduction:
    """`opts` is a collective's options, a `ReduceOp`, or None for a sum."""
    op: Any = ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)
    reduction = _translate(dtype, int(getattr(op, "op", op)))
    return reduction if reduction.factor is None else reduction._replace(factor=op.__getstate__()[1])


@cache
def _translate(dtype: torch.dtype, code: int) -> Reduction:
    name, op_name = str(dtype).removeprefix("torch."), ReduceOp.RedOpType(code).name
    op, is_scaled = _OPS.get(op_name), op_name == "PREMUL_SUM"
    factor = 1.0 if is_scaled else None
    if name == "bool" and op in _BOOLEAN_OPS and not is_scaled:
        return Reduction(("uint8", _BOOLEAN_OPS[op]))
    if name in _INTEGERS and op is not None and not is_scaled:
        return Reduction((name, op))
    if op in ("sum", "avg", "prod", "min", "max"):
        if name in _FLOATS:
            return Reduction((name, op), None, factor)
        if name.startswith("float8_"):
            return Reduction(("float32", op), torch.float32, factor)
    if name in _COMPLEX_PARTS and op in ("sum", "avg"):
        return Reduction((_COMPLEX_PARTS[name], op), None, factor)
    if name in ("complex64", "complex128") and op == "prod":
        return Reduction((f"{_COMPLEX_PARTS[name]}_complex", op))
    raise ValueError(f"ReduceOp.{op_name} is not defined on {dtype}")
