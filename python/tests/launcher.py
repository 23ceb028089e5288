"""Runs a function on several ranks, each a real process.

The ranks are forked from one server that has imported PyTorch, which takes far longer than a job.
"""

from __future__ import annotations

import multiprocessing
import os
import tempfile
import time
import traceback
from collections.abc import Callable, Collection
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from typing import Any

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "UCX_NET_DEVICES": "lo", "MASTER_ADDR": "127.0.0.1"}
PATIENCE = 120
"""The seconds after which a job counts as hung."""

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["torch", "torch.distributed", "pytest"])


def launch(
    function: Callable[..., Any],
    ranks: int,
    *args: Any,
    backend: str | None = "ucc_rs",
    env: Callable[[int], dict[str, str]] = lambda rank: {},
    may_die: Collection[int] = (),
) -> list[Any]:
    """Gives what `function(*args)` returns on each rank, within a default group of `backend`.

    The function is a module's own, and its results are plain data. `env` gives a rank's further
    variables. With no backend, it finds `RANK`, `WORLD_SIZE` and `INIT_METHOD` among them.
    """
    with tempfile.TemporaryDirectory() as folder:
        common = {**LOOPBACK, "WORLD_SIZE": str(ranks), "INIT_METHOD": f"file://{folder}/store"}
        pipes, processes = {}, []
        try:
            for rank in range(ranks):
                ours, theirs = _processes.Pipe(duplex=False)
                variables = {**common, "RANK": str(rank), **env(rank)}
                processes.append(_processes.Process(target=_rank, args=(function, args, backend, variables, theirs)))
                processes[-1].start()
                theirs.close()
                pipes[ours] = rank
            results = _collect(pipes, may_die)
            for rank, process in enumerate(processes):
                process.join(PATIENCE)
                assert process.exitcode == 0 or rank in may_die, f"rank {rank} exited with {process.exitcode}"
            return results
        finally:
            for process in processes:
                process.kill()
                process.join()


def _collect(pipes: dict[Any, int], may_die: Collection[int]) -> list[Any]:
    results, deadline = [None] * len(pipes), time.monotonic() + PATIENCE
    while pipes:
        ready = wait(list(pipes), deadline - time.monotonic())
        assert ready, f"ranks {sorted(pipes.values())} hang"
        for pipe in ready:
            rank = pipes.pop(pipe)
            try:
                failure, results[rank] = pipe.recv()
            except EOFError:
                failure = None if rank in may_die else "it died"
            assert failure is None, f"rank {rank} failed: {failure}"
    return results


def _rank(
    function: Callable[..., Any], args: tuple[Any, ...], backend: str | None, env: dict[str, str], pipe: Connection
) -> None:
    import faulthandler

    import torch
    import torch.distributed as dist

    os.environ.update(env)
    torch.set_num_threads(1)
    faulthandler.enable()
    faulthandler.dump_traceback_later(PATIENCE - 5)
    try:
        if backend is not None:
            rank, size = int(env["RANK"]), int(env["WORLD_SIZE"])
            dist.init_process_group(backend, env["INIT_METHOD"], timedelta(seconds=PATIENCE / 2), size, rank)
        result = function(*args)
        if dist.is_initialized():
            dist.destroy_process_group()
    except BaseException:  # noqa: BLE001 - the parent reports it
        pipe.send((traceback.format_exc(), None))
    else:
        pipe.send((None, result))
