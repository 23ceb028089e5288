"""The summary and the trace of a job whose rank 2 is late in a group with rank 1."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from launcher import LOOPBACK, PATIENCE, launch

pytest.importorskip("torch")

ROUNDS = 10
WRAPPER = [sys.executable, "-m", "ucc_rs"]


def late_job():
    import time

    import torch
    import torch.distributed as dist

    rank, pair, tensor = dist.get_rank(), dist.new_group([1, 2], group_desc='late "pair"'), torch.zeros(1000)
    for _ in range(ROUNDS):
        if rank == 2:
            time.sleep(0.05)
        if rank > 0:
            dist.all_reduce(tensor, group=pair)
        if rank < 2:
            dist.send(tensor, 0) if rank == 1 else dist.recv(tensor, 1)
    dist.barrier()
    return os.getpid()


def check(summary):
    assert summary.count("summary of the job: 3 ranks on 1 host") == 1, summary
    culprit = r'waited for most\n.*% +rank 2 \(.*\), mostly late for allreduce on late "pair" \(ranks 1-2\)'
    assert re.search(culprit, summary), summary
    for name, calls in ("allreduce", 2 * ROUNDS), ("send", ROUNDS), ("recv", ROUNDS):
        assert re.search(rf"\n  {name} +{calls} +0 +{4000 * calls} ", summary), summary


def test_the_setting_alone_gives_one_summary(tmp_path):
    log = tmp_path / "log"
    pids = launch(late_job, 3, env=lambda rank: {"UCC_SUMMARY": "y", "UCC_LOG_FILE": str(log)})
    check(log.read_text())
    assert f"pid {pids[2]}), mostly" in log.read_text()


def test_the_wrapper_reports_on_a_job_that_is_terminated(tmp_path):
    trace = tmp_path / "trace.json"
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=3", *rendezvous, __file__]
    environment = {**os.environ, **LOOPBACK, "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*WRAPPER, "--summary", "--trace", trace, *torchrun]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
        ready = job.stdout.readline()
        job.send_signal(signal.SIGTERM)
        summary, _ = job.communicate(timeout=PATIENCE)
    assert ready == "ready\n" and job.returncode != 0
    check(summary)
    assert "ranks 0-2: ended early" in summary
    names = [event["name"] for event in json.loads(trace.read_text())["traceEvents"]]
    assert names.count("allreduce") == 2 * ROUNDS and "waiting for rank 2, through rank 1" in names


def test_the_wrapper_has_its_launcher_s_status(tmp_path):
    def status(*arguments, under=()):
        command = [*under, *WRAPPER, *arguments]
        return subprocess.run(command, env={**os.environ, **LOOPBACK}, check=False, timeout=PATIENCE).returncode

    assert status("--summary", "sh", "-c", "exit 7") == 7
    assert status("--summary", "sh", "-c", "kill -9 $$") == 137
    assert status("--summary", "sh", "-c", "sleep 0.2; exit 7", under=["env", "--ignore-signal=CHLD"]) == 7
    assert status("--summary", tmp_path / "absent") == 127
    assert status("--trace", tmp_path / "absent" / "trace.json", "true") == 125
    assert status("--summary") == 2


if __name__ == "__main__":
    import torch.distributed as dist

    dist.init_process_group("ucc_rs")
    late_job()
    if dist.get_rank() == 0:
        print("ready", flush=True)
    signal.pause()
