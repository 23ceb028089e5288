"""The example in examples/packed_training."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

EXAMPLE = Path(__file__).parents[2] / "examples" / "packed_training"


def test_packed_sequences_do_not_see_each_other():
    data = runpy.run_path(str(EXAMPLE / "data.py"))
    model = runpy.run_path(str(EXAMPLE / "model.py"))["Transformer"](data["VOCABULARY"], data["CAPACITY"])
    sequences = [torch.randint(data["VOCABULARY"], (length + 1,)) for length in (5, 1, 9)]
    packed = model(*data["collate"](sequences)[:2, None])
    alone = [model(it[None, :-1], torch.arange(len(it) - 1)[None]) for it in sequences]
    torch.testing.assert_close(packed[:, :15], torch.cat(alone, dim=1))


def test_the_loss_falls_under_torchrun():
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "UCX_NET_DEVICES": "lo", "OMP_NUM_THREADS": "1"}
    command = [*torchrun, EXAMPLE / "train.py", "--epochs=3"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
        try:
            output, _ = job.communicate(timeout=120)
        finally:
            # Unlike a kill, this lets torchrun end its ranks.
            job.terminate()
    assert job.returncode == 0, output
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert len(losses) == 3 and losses[-1] < 0.8 * losses[0]
