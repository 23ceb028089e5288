"""Starting and ending, work in the background, failures, signals and forks."""

import gc
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from launcher import LOOPBACK, PATIENCE, launch

torch = pytest.importorskip("torch")
dist = torch.distributed

BRIEF = timedelta(seconds=0.3)
LONG = 1 << 22
"""Elements, of which far fewer fit into shared memory."""


def store():
    return dist.distributed_c10d._get_default_store()


def still_works():
    tensor = torch.ones(3)
    dist.all_reduce(tensor)
    assert tensor.tolist() == [dist.get_world_size()] * 3


def in_background():
    me = dist.get_rank()
    for name, tensor in [("flat", torch.ones(LONG)), ("strided", torch.ones(LONG, 2)[:, 0])]:
        # Rank 1 starts only after rank 0's call has returned, and rank 0 then makes no call at all.
        if me == 1:
            store().wait([name])
        work = dist.all_reduce(tensor, async_op=True)
        if me == 0:
            assert not work.is_completed()
            store().set(name, "")
            while tensor[-1] != 2 or tensor[0] != 2:
                pass
        work.wait()
        assert (tensor == 2).all()

    # Neither the handle nor the tensor is kept, and its memory would be used again.
    if me == 0:
        dist.isend(torch.ones(LONG), 1)
        others = [torch.zeros(LONG) for _ in range(2)]
    dist.barrier()
    if me == 1:
        others = torch.empty(LONG)
        dist.recv(others, 0)
        assert (others == 1).all()

    def alone(group):
        for turn in range(100):
            tensor = torch.tensor([turn])
            dist.all_reduce(tensor, group=group, async_op=True).wait()
            sums.append(tensor.item() == 2 * turn)

    sums, threads = [], [threading.Thread(target=alone, args=(dist.new_group(),)) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert sums == [True] * 300


def test_work_advances_in_the_background():
    launch(in_background, 2)


def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tensor = torch.ones(LONG)
    if dist.get_rank() == 0:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            dist.all_reduce(tensor)
        del tensor
        gc.collect()
        others = [torch.zeros(LONG) for _ in range(2)]
        store().set("interrupted", "")
        store().wait(["ended"])
        assert not any(other.any() for other in others)
    else:
        store().wait(["interrupted"])
        dist.all_reduce(tensor)
        store().set("ended", "")
        assert (tensor == 2).all()
    still_works()


def test_ctrl_c_ends_a_wait_and_the_call_goes_on():
    launch(interrupted, 2)


def timeouts():
    me, tensor = dist.get_rank(), torch.ones(4)
    group = dist.new_group([1, 2], backend="ucc_rs", timeout=timedelta(seconds=PATIENCE))
    if me == 1:
        work = dist.irecv(tensor, 2, group, tag=5)
        with pytest.raises(dist.DistBackendError, match="recv still waits for rank 2"):
            work.wait(BRIEF)
        group.set_timeout(BRIEF)
        for call in (
            lambda: dist.all_reduce(tensor, group=group),
            lambda: dist.recv(tensor, 2, group),
            lambda: group.monitored_barrier(BRIEF),
        ):
            with pytest.raises(dist.DistBackendError, match="timed out after 300ms, waiting for rank 2"):
                call()
        with pytest.raises(RuntimeError, match="timed out after 300ms, waiting for rank 2"):
            dist.all_reduce(tensor, group=group, async_op=True).get_future().wait()
        with pytest.raises(dist.DistBackendError, match="waiting for any rank"):
            dist.recv(tensor, group=group, tag=9)
    dist.barrier()
    # A wait that has run out of time leaves its call alone.
    if me == 2:
        dist.send(tensor * 7, 1, group, tag=5)
    elif me == 1:
        assert work.wait() and tensor.tolist() == [7] * 4
    still_works()


@pytest.mark.parametrize("world", ["ucc_rs", "gloo"])
def test_timeouts_name_the_global_rank(world):
    launch(timeouts, 3, backend=world)


def death():
    me, group = dist.get_rank(), dist.new_group([1, 2])
    with pytest.raises(dist.DistBackendError, match="disagree|gave this call up"):
        dist.all_reduce(torch.ones(4 + me))
    still_works()
    if me == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    if me == 1:
        with pytest.raises(dist.DistBackendError, match=r"rank 2 \(.+, pid \d+\) has died"):
            dist.all_reduce(torch.ones(LONG), group=group)
    with pytest.raises(dist.DistBackendError, match=r"rank 2 \(.+, pid \d+\) has died"):
        dist.barrier()


def test_disagreement_and_death_raise():
    launch(death, 3, may_die=[2])


def forks():
    tensor = torch.ones(LONG)
    if dist.get_rank() == 1:
        store().wait(["forked"])
    work = dist.all_reduce(tensor, async_op=True)
    if (child := os.fork()) == 0:
        try:
            for call in (dist.barrier, work.wait):
                with pytest.raises(RuntimeError, match="forked child"):
                    call()
            dist.group.WORLD.shutdown()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    store().set("forked", "")
    work.wait()
    assert (tensor == 2).all()


def test_a_forked_child_harms_nothing():
    launch(forks, 2)


def restarts():
    me, path = int(os.environ["RANK"]), os.environ["INIT_METHOD"].removeprefix("file://")
    shared = dist.FileStore(path)
    for _ in range(2):
        dist.init_process_group("ucc_rs", store=shared, rank=me, world_size=2)
        still_works()
        group = dist.new_group()
        unmatched = dist.irecv(torch.ones(1), 1 - me, group)
        group.abort()
        with pytest.raises(dist.DistBackendError, match="destroyed|gave this call up"):
            unmatched.wait()
        with pytest.raises(RuntimeError, match="destroyed"):
            group.barrier()
        dist.barrier()
        dist.destroy_process_group()
        gc.collect()
        assert threading.active_count() == 1

    from ucc_rs.backend import _dispatch

    if _dispatch.IS_AVAILABLE:
        dist.init_process_group("cpu:ucc_rs,cuda:gloo", store=dist.PrefixStore("mixed", shared), rank=me, world_size=2)
        names = [dist.group.WORLD._get_backend(torch.device(device)).name() for device in ("cpu", "cuda")]
        assert names == ["ucc_rs", "gloo"]
        still_works()
        dist.monitored_barrier()
        dist.destroy_process_group()

    if me == 0:
        with pytest.raises(dist.DistBackendError, match="waiting for rank 1, rank 2 to connect"):
            dist.init_process_group("ucc_rs", store=dist.HashStore(), rank=0, world_size=3, timeout=BRIEF)


def test_groups_end_and_start_again():
    launch(restarts, 2, backend=None)


def one_bad_setting():
    me, path = int(os.environ["RANK"]), os.environ["INIT_METHOD"].removeprefix("file://")
    shared = dist.FileStore(path)
    with pytest.raises(ValueError, match=r"on rank 1 \(.*\): UCC_STALL_TIME: 'soon'"):
        dist.init_process_group("ucc_rs", store=shared, rank=me, world_size=2)
    os.environ.pop("UCC_STALL_TIME", None)
    dist.init_process_group("ucc_rs", store=shared, rank=me, world_size=2)
    still_works()


def test_a_bad_setting_on_one_rank_is_raised_on_all():
    launch(one_bad_setting, 2, backend=None, env=lambda rank: {"UCC_STALL_TIME": "soon"} if rank == 1 else {})


def reducer():
    """DDP's C++ code holds our handles by itself here."""
    me = dist.get_rank()
    for divide in (True, False):
        model = torch.nn.Linear(1, 1, bias=False)
        model.unused = torch.nn.Parameter(torch.ones(1))
        parallel = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        with parallel.join(divide_by_initial_world_size=divide):
            for _ in range(1 + me):
                parallel.zero_grad()
                parallel(torch.ones(1)).sum().backward()
        assert model.weight.grad.item() == (0.5 if me == 1 and divide else 1)


def test_uneven_inputs_in_ddp():
    launch(reducer, 2)


SCRIPT = """
import os, sys, torch, torch.distributed as dist

dist.init_process_group("ucc_rs")
me, tensor = dist.get_rank(), torch.ones(1 << 22)
dist.all_reduce(tensor)
if (child := os.fork()) == 0:
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
dist.irecv(torch.ones(1), 1 - me, tag=1).get_future()
work = dist.irecv(tensor.zero_(), 0) if me == 1 else None
dist.barrier()
if me == 0:
    dist.isend(tensor, 1)
else:
    work.wait()
    print("received", tensor.unique().tolist())
"""


def test_torchrun_needs_no_import_and_no_teardown(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, tmp_path / "job.py"]
    job = subprocess.run(
        command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert job.returncode == 0 and "received [2.0]" in job.stdout, job.stderr


def get_stuck_and_ask():
    rank, tensor, pair = dist.get_rank(), torch.ones(2), dist.new_group([1, 2])
    still_works()
    if rank == 0:
        dist.recv(tensor, 1, tag=7)
    elif rank == 1:
        dist.all_reduce(tensor, group=pair)
        dist.send(tensor, 0, tag=7)
    else:
        command, report = [sys.executable, "-m", "ucc_rs", "--job", str(os.getpid())], ""
        deadline = time.monotonic() + PATIENCE / 4
        while report.count(" waits in ") < 2 and time.monotonic() < deadline:
            report = subprocess.check_output(command, text=True)
        dist.all_reduce(tensor, group=pair)
        return report, os.getpid()
    return None


def test_a_stuck_job_is_explained():
    report, pid = launch(get_stuck_and_ask, 3)[2]
    chain = (
        r"rank 0 waits in the message from rank 1 to 0 with tag 7 for rank 1 .*, which is still in allreduce 1 .*\n"
        rf"  rank 1 waits in allreduce 1 of team \d+ \(ranks 1-2\) for rank 2 \(.*, pid {pid}\), which is .* outside"
    )
    assert re.search(chain, report), report
