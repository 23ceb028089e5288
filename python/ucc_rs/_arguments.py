"""Checks of the planners' arguments, with errors that name them."""

import operator
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any


def integer(name: str, value: Any, least: int = 0, bits: int = 63) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}, which is not an integer")
    number = operator.index(value)
    if not least <= number < 1 << bits:
        raise ValueError(f"{name} is {number}, which is not between {least} and 2^{bits} - 1")
    return number


def as_list(name: str, values: Any) -> list[Any]:
    """A copy of a sequence, an array or a tensor. The extension checks its entries."""
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name} has {values.ndim} dimensions, not 1")
    # Going through an array one entry at a time is many times slower.
    entries = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(entries, Iterable) or isinstance(entries, str | bytes | Mapping | AbstractSet):
        raise TypeError(f"{name} is of type {type(values).__name__}, not a sequence of numbers")
    return list(entries)
