"""Packs sequences into bins of a capacity. Needs neither PyTorch nor NumPy."""

import sys
from collections.abc import Iterable, Iterator
from typing import Literal, SupportsFloat, SupportsIndex

from . import _core
from ._arguments import as_list, integer

Algorithm = Literal["concatenative", "first_fit_decreasing", "first_fit_shuffle", "modified_first_fit_decreasing"]


class _Problem:
    """The arguments of a packing, as the extension reads them."""

    def __init__(
        self,
        lengths: Iterable[SupportsIndex],
        capacity: int,
        costs: Iterable[SupportsFloat] | None,
        algorithm: Algorithm,
        min_bin_count: int,
        bin_count_multiple: int,
        even_load: bool,
        seed: int,
    ) -> None:
        if not isinstance(algorithm, str):
            raise TypeError(f"algorithm is {algorithm!r}, which is not a string")
        if costs is not None and not even_load:
            raise ValueError("costs have no effect with even_load=False")
        self.lengths = as_list("lengths", lengths)
        self.capacity = integer("capacity", capacity, bits=64)
        self.costs = None if costs is None else as_list("costs", costs)
        self.algorithm = algorithm
        self.min_bin_count = integer("min_bin_count", min_bin_count)
        self.bin_count_multiple = integer("bin_count_multiple", bin_count_multiple, least=1)
        self.even_load = bool(even_load)
        self.seed = integer("seed", seed, bits=64)


def pack_sequences(
    lengths: Iterable[SupportsIndex],
    capacity: int,
    *,
    costs: Iterable[SupportsFloat] | None = None,
    algorithm: Algorithm = "first_fit_decreasing",
    min_bin_count: int = 0,
    bin_count_multiple: int = 1,
    even_load: bool = True,
    seed: int = 0,
) -> list[list[int]]:
    """Gives bins of indices into `lengths`. Each item is in one bin, and no bin is empty.

    Equal arguments give equal bins on every rank. For data parallelism, set `bin_count_multiple` to
    the number of ranks, and give each rank `bins[rank::ranks]`.

    Args:
        lengths: An integer for each item, in a list, an array or a tensor.
        capacity: The most that the lengths in a bin may add up to.
        costs: The work that each item makes, such as its length squared. By default, its length.
        algorithm: How bins are first filled, which decides how many there are.
        min_bin_count: Bins are added until there are this many.
        bin_count_multiple: Then bins are added until their number is a multiple of this. Above 1, it
            is also how many bins the evening expects to run at once.
        even_load: Evens out the bins' costs, and orders the bins from the dearest to the cheapest.
            Without it, these are the bins of NeMo RL's pull request 748.
        seed: Decides the order of "first_fit_shuffle".

    Raises:
        ValueError: An item is over the capacity, a number is out of range, or the items are too few.
        TypeError: A length is no integer, or a cost no number.
    """
    return _core.pack(_Problem(lengths, capacity, costs, algorithm, min_bin_count, bin_count_multiple, even_load, seed))


class PackedBatchSampler:
    """One rank's bins, for `DataLoader(dataset, batch_sampler=...)`.

    All ranks take the same number of steps, and between them see each item once an epoch. The bins
    of a step have like costs. All ranks must pass equal arguments, but for `rank`.

    Args:
        lengths, capacity, costs, algorithm: As for `pack_sequences`.
        shuffle: Whether each epoch has its own order of steps, and of items before packing. With
            "concatenative" and "first_fit_shuffle", the number of steps then varies between epochs.
        seed: Decides the shuffles, together with the epoch.
        rank, world_size: The place among the data-parallel ranks. By default, that in the default
            process group, or rank 0 of 1 if there is none.
    """

    def __init__(
        self,
        lengths: Iterable[SupportsIndex],
        capacity: int,
        *,
        costs: Iterable[SupportsFloat] | None = None,
        algorithm: Algorithm = "first_fit_decreasing",
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self.rank, self.world_size = _place(rank, world_size)
        self._problem = _Problem(lengths, capacity, costs, algorithm, 0, self.world_size, True, seed)
        self._shuffle = bool(shuffle)
        self.epoch = 0
        self._batches = _core.pack_epoch(self._problem, self.rank, self.epoch, self._shuffle)

    def set_epoch(self, epoch: int) -> None:
        """Plans that epoch. Call it on every rank, before iterating."""
        epoch = integer("epoch", epoch)
        if self._shuffle and epoch != self.epoch:
            self._batches = _core.pack_epoch(self._problem, self.rank, epoch, self._shuffle)
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.copy() for batch in self._batches)

    def __len__(self) -> int:
        return len(self._batches)


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    # A program that has not imported PyTorch has no process group.
    dist = sys.modules.get("torch.distributed")
    if dist is not None and dist.is_available() and dist.is_initialized():
        rank = dist.get_rank() if rank is None else rank
        world_size = dist.get_world_size() if world_size is None else world_size
    world_size = integer("world_size", 1 if world_size is None else world_size, least=1)
    if rank is None and world_size > 1:
        raise ValueError(f"world_size is {world_size}, but there is no rank, and no process group to take it from")
    rank = integer("rank", 0 if rank is None else rank)
    if rank >= world_size:
        raise ValueError(f"rank {rank} is outside the world_size of {world_size}")
    return rank, world_size
