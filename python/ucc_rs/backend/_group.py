"""The collectives, under each name that a PyTorch from 2.6 on calls them by."""

# PyTorch's stubs name the arguments differently in each version and overload, and leave some functions untyped.
# mypy: disable-error-code="override, assignment, no-untyped-call"

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ._arguments import for_each_rank, one, root_of, same_dtype, split_lengths
from ._messages import Messages
from ._reduction import Reduction, reduction_of
from ._staging import Run, Staging, overwrite, packed
from ._work import JointWork, Work, finished, for_join


class ProcessGroupUCCRS(Messages):
    """A `torch.distributed.ProcessGroup` on ucc-rs."""

    def barrier(self, opts: Any = None) -> Work:
        if torch.cuda.is_initialized():
            # As with NCCL, it also stands for the device's earlier work.
            torch.cuda.current_stream().synchronize()
        if isinstance(opts, timedelta):
            opts = SimpleNamespace(timeout=opts)
        return self._post("barrier", Staging(), None, None, [], opts)

    def monitored_barrier(self, timeout: timedelta | None = None, wait_all_ranks: bool = False) -> None:
        """Rank 0 hears from each rank directly, so its error names all that are missing."""
        marks = torch.zeros(self._size, 1, dtype=torch.uint8)
        self.gather([list(marks)], [marks[0]], SimpleNamespace(rootRank=0, timeout=timeout)).wait()
        # The others wait longer, so that rank 0 is the one to report.
        self.broadcast([marks[0]], SimpleNamespace(rootRank=0, timeout=timeout and 2 * timeout)).wait()

    def broadcast(self, tensors: Sequence[Tensor] | Tensor, opts: Any = None) -> Work:
        staging, tensor, root = Staging(), one(tensors), root_of(opts)
        src, dst = (staging.read(tensor), None) if root == self._rank else (None, staging.write(tensor))
        return self._post("bcast", staging, src, dst, [tensor], opts, root)

    def allreduce(self, tensors: Sequence[Tensor] | Tensor, opts: Any = None) -> Work:
        staging, tensor = Staging(), one(tensors)
        reduction = reduction_of(tensor.dtype, opts)
        if tensor.is_sparse:
            return self._allreduce_sparse(tensor, reduction)
        dst = _in_place(staging, tensor, reduction)
        work = self._post("allreduce", staging, None, dst, [tensor], opts, 0, reduction.names)
        return for_join(work) if tensor.numel() == 1 else work

    def reduce(self, tensors: Sequence[Tensor] | Tensor, opts: Any) -> Work:
        staging, tensor, root = Staging(), one(tensors), root_of(opts)
        reduction = reduction_of(tensor.dtype, None if isinstance(opts, int) else opts)
        src = None if root == self._rank else staging.read(reduction.operand(tensor))
        dst = _in_place(staging, tensor, reduction) if root == self._rank else None
        return self._post("reduce", staging, src, dst, [tensor], opts, root, reduction.names)

    def allgather(
        self, output_tensors: Sequence[Any], input_tensors: Sequence[Tensor] | Tensor, opts: Any = None
    ) -> Work:
        staging, tensor = Staging(), one(input_tensors)
        outputs = for_each_rank(output_tensors, self._size, tensor)
        return self._post("allgatherv", staging, staging.read(tensor), staging.write_each(outputs), outputs, opts)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        staging = Staging()
        same_dtype(output, input)
        return self._post("allgather", staging, staging.read(input), staging.write(output), [output], opts)

    def gather(self, output_tensors: Sequence[Any], input_tensors: Sequence[Tensor] | Tensor, opts: Any = None) -> Work:
        staging, tensor, root = Staging(), one(input_tensors), root_of(opts)
        outputs = for_each_rank(output_tensors, self._size, tensor) if root == self._rank else []
        dst = staging.write_each(outputs) if outputs else None
        return self._post("gatherv", staging, staging.read(tensor), dst, outputs, opts, root)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        staging, root = Staging(), root_of(opts)
        same_dtype(output, input)
        dst = staging.write(output) if root == self._rank else None
        return self._post("gather", staging, staging.read(input), dst, [output], opts, root)

    def scatter(
        self, output_tensors: Sequence[Tensor] | Tensor, input_tensors: Sequence[Any], opts: Any = None
    ) -> Work:
        staging, tensor, root = Staging(), one(output_tensors), root_of(opts)
        src = staging.read_each(for_each_rank(input_tensors, self._size, tensor)) if root == self._rank else None
        return self._post("scatterv", staging, src, staging.write(tensor), [tensor], opts, root)

    def reduce_scatter(
        self, output_tensors: Sequence[Tensor] | Tensor, input_tensors: Sequence[Any], opts: Any = None
    ) -> Work:
        staging, tensor = Staging(), one(output_tensors)
        inputs, reduction = for_each_rank(input_tensors, self._size, tensor), reduction_of(tensor.dtype, opts)
        joined = torch.cat([reduction.operand(part).detach().reshape(-1) for part in inputs])
        src = packed(staging.read(joined)[0], [part.numel() * joined.element_size() for part in inputs])
        dst = staging.write(tensor, reduction.widened)
        return self._post("reduce_scatterv", staging, src, dst, [tensor], opts, 0, reduction.names)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        staging, reduction = Staging(), reduction_of(output.dtype, opts)
        same_dtype(output, input)
        src, dst = staging.read(reduction.operand(input)), staging.write(output, reduction.widened)
        return self._post("reduce_scatter", staging, src, dst, [output], opts, 0, reduction.names)

    def alltoall(self, output_tensors: Sequence[Tensor], input_tensors: Sequence[Tensor], opts: Any = None) -> Work:
        staging, like = Staging(), one(input_tensors[:1])
        outputs = for_each_rank(output_tensors, self._size, like)
        src = staging.read_each(for_each_rank(input_tensors, self._size, like))
        return self._post("alltoallv", staging, src, staging.write_each(outputs), outputs, opts)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int],
        input_split_sizes: Sequence[int],
        opts: Any = None,
    ) -> Work:
        staging = Staging()
        same_dtype(output, input)
        if len(output_split_sizes) == len(input_split_sizes) == 0 and input.dim() and len(input) % self._size == 0:
            return self._post("alltoall", staging, staging.read(input), staging.write(output), [output], opts)
        src = packed(staging.read(input)[0], split_lengths(input, input_split_sizes, self._size))
        dst = packed(staging.write(output)[0], split_lengths(output, output_split_sizes, self._size))
        return self._post("alltoallv", staging, src, dst, [output], opts)

    def allreduce_coalesced(self, tensors: Sequence[Tensor], opts: Any = None) -> Work:
        return JointWork([self.allreduce([tensor], opts) for tensor in tensors], list(tensors))

    def allgather_coalesced(
        self, output_lists: Sequence[Sequence[Tensor]], input_list: Sequence[Tensor], opts: Any = None
    ) -> Work:
        """`output_lists` has a list for each rank, with a tensor for each input."""
        calls = list(zip(zip(*output_lists, strict=True), input_list, strict=True))
        parts = [self.allgather([outputs], [tensor], opts) for outputs, tensor in calls]
        return JointWork(parts, [tensor for outputs in output_lists for tensor in outputs])

    def all_gather_single_coalesced(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], opts: Any = None
    ) -> Work:
        calls = list(zip(outputs, inputs, strict=True))
        return JointWork([self.all_gather_single(*call, opts) for call in calls], list(outputs))

    def reduce_scatter_single_coalesced(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], opts: Any = None
    ) -> Work:
        calls = list(zip(outputs, inputs, strict=True))
        return JointWork([self.reduce_scatter_single(*call, opts) for call in calls], list(outputs))

    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    gather_into_tensor = gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def _allreduce_sparse(self, tensor: Tensor, reduction: Reduction) -> Work:
        """Gathers all ranks' entries, and adds them up. It blocks, as their number must be known first."""
        if reduction.names[1] not in ("sum", "lor") or reduction.factor is not None:
            raise ValueError("a sparse tensor can only be summed")
        mine = tensor.detach().coalesce()
        counts = torch.empty(self._size, dtype=torch.int64)
        self.all_gather_single(counts, torch.tensor([len(mine.values())])).wait()

        def gathered(rows: Tensor) -> Tensor:
            all_rows = rows.new_empty((int(counts.sum()), *rows.shape[1:]))
            self.allgather([all_rows.split(counts.tolist())], [rows]).wait()
            return all_rows

        indices, values = gathered(mine.indices().t()).t(), gathered(mine.values())
        # The check refuses the indices of a rank whose tensor is larger.
        total = torch.sparse_coo_tensor(indices, values, tensor.shape, check_invariants=True)
        with torch.no_grad():
            tensor.copy_(total.coalesce())
        return finished([tensor])


def _in_place(staging: Staging, tensor: Tensor, reduction: Reduction) -> Run:
    """A tensor that is both an operand and the result."""
    if reduction.factor is None:
        return staging.write(tensor, reduction.widened, is_input=True)
    scaled = reduction.operand(tensor)
    run = staging.write(scaled, is_input=True)
    staging.finishers.append(lambda: overwrite(tensor, scaled))
    return run
