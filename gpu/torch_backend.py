"""Runs the "ucc_rs" backend on CUDA tensors, against answers that each rank computes on the host.

ucc_run -n 2 python3 torch_backend.py STORE_FILE
"""

from __future__ import annotations

import os
import sys
from datetime import timedelta
from typing import Any

from torch_gpu import import_or_skip

Tensor = Any
torch, dist = import_or_skip("torch"), import_or_skip("torch.distributed")


def values(seed: int, count: int, dtype: object) -> Tensor:
    return ((torch.arange(count) + seed) % 7).to(dtype)


def late(tensor: Tensor) -> Tensor:
    """A copy on the GPU that is written only after a long kernel, and so is not ready at the post."""
    given = tensor.cuda()
    copy = torch.zeros_like(given)
    torch.cuda._sleep(2_000_000)
    return copy.copy_(given)


def expect(what: str, actual: Tensor, wanted: Tensor) -> None:
    if not torch.equal(actual.cpu(), wanted):
        raise RuntimeError(f"{what} of {wanted.numel()} {wanted.dtype} is wrong")


def collectives(count: int, dtype: object, is_async: bool) -> None:
    me, ranks = dist.get_rank(), range(dist.get_world_size())

    def of(rank: int, to: int = 0) -> Tensor:
        return values(3 * rank + to, count, dtype)

    def run(name: str, wanted: Tensor, output: Tensor, *arguments: object) -> None:
        work = getattr(dist, name)(output, *arguments, async_op=is_async)
        if work is not None:
            work.wait()
        expect(name, output, wanted)

    def blank(blocks: int) -> Tensor:
        return late(torch.ones(blocks * count, dtype=dtype))

    mine = torch.cat([of(me, to) for to in ranks])
    run("all_reduce", sum(of(rank) for rank in ranks), late(of(me)))
    run("all_reduce", sum(of(rank) for rank in ranks), blank(2)[::2].copy_(late(of(me))))
    run("broadcast", of(1), late(of(me)), 1)
    run("all_gather_into_tensor", torch.cat([*map(of, ranks)]), blank(len(ranks)), late(of(me)))
    run("reduce_scatter_tensor", sum(of(rank, me) for rank in ranks), blank(1), late(mine))
    theirs = torch.cat([of(rank, me) for rank in ranks])
    run("all_to_all_single", theirs, blank(len(ranks)), late(mine))

    outputs = [blank(1) for _ in ranks]
    dist.all_gather(outputs, late(of(me)))
    expect("all_gather", torch.cat(outputs), torch.cat([*map(of, ranks)]))

    before, after, inbox = (me - 1) % len(ranks), (me + 1) % len(ranks), blank(1)
    messages = [dist.P2POp(dist.irecv, inbox, before), dist.P2POp(dist.isend, late(of(me)), after)]
    for work in dist.batch_isend_irecv(messages):
        work.wait()
    expect("irecv", inbox, of(before))


def training() -> None:
    """DDP's weights must follow those of one process that sees all ranks' batches."""
    me, size, nn = dist.get_rank(), dist.get_world_size(), torch.nn

    def train(is_parallel: bool) -> Tensor:
        torch.manual_seed(1)
        model = nn.Sequential(nn.Linear(64, 2048), nn.Tanh(), nn.Linear(2048, 8)).double().cuda()
        trained = nn.parallel.DistributedDataParallel(model) if is_parallel else model
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for batches in torch.randn(10, size, 16, 64, dtype=torch.float64).cuda():
            optimizer.zero_grad()
            trained(batches[me] if is_parallel else batches).square().mean().backward()
            optimizer.step()
        return nn.utils.parameters_to_vector(model.parameters())

    torch.testing.assert_close(train(True), train(False))


def main() -> None:
    import_or_skip("ucc_rs.backend").register()
    rank, size = int(os.environ["UCC_RUN_RANK"]), int(os.environ["UCC_RUN_SIZE"])
    torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group("ucc_rs", f"file://{sys.argv[1]}", timedelta(seconds=20), size, rank)
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            for dtype in (torch.float32, torch.bfloat16, torch.int64):
                collectives(5, dtype, is_async=False)
                collectives(1_000_003, dtype, is_async=True)
    training()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
