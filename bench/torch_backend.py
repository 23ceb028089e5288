"""Gloo's time over ours, for collectives and for a DDP step, in one job.

    GLOO_SOCKET_IFNAME=lo torchrun --nproc-per-node=2 --master-addr=127.0.0.1 bench/torch_backend.py [WORD...]

Words select the cases whose names hold one of them. The backends take turns, a batch of calls each.
A batch's time is that of its slowest rank, and each figure is the median of the batches.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import cast

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook

Case = Callable[[dist.ProcessGroup], Callable[[], object]]

MIB = 1 << 20
BATCHES = 9
BATCH_SECONDS = 0.1


def floats(length: int) -> torch.Tensor:
    """Zeros stay finite however often they are summed. They are written, so each page is its own."""
    return torch.empty(length // 4).fill_(0)


def ddp_step(width: int, depth: int, group: dist.ProcessGroup, communicates: bool = True) -> Callable[[], None]:
    """Square linear layers and one sample on each rank, which is the least work for so many gradients."""
    torch.manual_seed(0)
    layers = torch.nn.Sequential(*(torch.nn.Linear(width, width, bias=False) for _ in range(depth)))
    model = torch.nn.parallel.DistributedDataParallel(layers, process_group=group, gradient_as_bucket_view=True)
    if not communicates:
        model.register_comm_hook(None, noop_hook)
    optimizer, sample = torch.optim.SGD(model.parameters(), lr=1e-3), torch.randn(1, width)

    def step() -> None:
        optimizer.zero_grad()
        model(sample).square().sum().backward()
        optimizer.step()

    return step


def cases(ranks: int) -> dict[str, Case]:
    """A length is that of the longer tensor."""
    part = MIB // 4 // ranks * 4
    whole = part * ranks
    return {
        "allreduce 8 B": lambda group: partial(dist.all_reduce, floats(8), group=group),
        "allreduce 1 MiB": lambda group: partial(dist.all_reduce, floats(MIB), group=group),
        "allreduce 64 MiB": lambda group: partial(dist.all_reduce, floats(64 * MIB), group=group),
        "broadcast 1 MiB": lambda group: partial(dist.broadcast, floats(MIB), 0, group=group),
        "all_gather 1 MiB": lambda group: partial(dist.all_gather_into_tensor, floats(whole), floats(part), group),
        "reduce_scatter 1 MiB": lambda group: partial(
            dist.reduce_scatter_tensor, floats(part), floats(whole), group=group
        ),
        "all_to_all 1 MiB": lambda group: partial(dist.all_to_all_single, floats(whole), floats(whole), group=group),
        "DDP 4 MiB": partial(ddp_step, 512, 4),
        "DDP 4 MiB, no allreduce": partial(ddp_step, 512, 4, communicates=False),
        "DDP 64 MiB": partial(ddp_step, 1024, 16),
        "DDP 64 MiB, no allreduce": partial(ddp_step, 1024, 16, communicates=False),
    }


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    # The other backend's batch has left its own data in the caches.
    call()
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    seconds = torch.tensor((time.perf_counter() - start) / calls, dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds)


def calls_per_batch(call: Callable[[], object]) -> int:
    """Also warms it up. DDP builds its final buckets in its second step."""
    seconds_per_call(call, 1)
    return max(1, round(BATCH_SECONDS / seconds_per_call(call, 3)))


def report(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)


def main() -> None:
    torch.set_num_threads(1)
    dist.init_process_group("ucc_rs")
    groups = [cast(dist.ProcessGroup, dist.new_group(backend=backend)) for backend in ("gloo", "ucc_rs")]
    report(f"{dist.get_world_size()} ranks, PyTorch {torch.__version__}")
    report(f"{'':26}{'Gloo, us':>12}{'ucc_rs, us':>12}{'ratio':>8}")
    for name, case in cases(dist.get_world_size()).items():
        if not any(word in name for word in sys.argv[1:] or [""]):
            continue
        batches = [partial(seconds_per_call, call, calls_per_batch(call)) for call in map(case, groups)]
        turns = [[batch() for batch in batches] for _ in range(BATCHES)]
        gloo, ours = (statistics.median(times) for times in zip(*turns, strict=True))
        report(f"{name:26}{gloo * 1e6:12.1f}{ours * 1e6:12.1f}{gloo / ours:8.2f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
