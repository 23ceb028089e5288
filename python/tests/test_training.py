"""Real training under torchrun gives Gloo's losses, on one host and on two.

Importing PyTorch takes longer than training, so each placement has one job: training_job.py.
"""

import ctypes.util
import importlib.util
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")

JOB = Path(__file__).with_name("training_job.py")
HOSTS = Path(__file__).parents[2] / "c_tests" / "hosts"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]


def run(command, device):
    variables = {
        "GLOO_SOCKET_IFNAME": device,
        "UCX_NET_DEVICES": device,
        "UCC_CONFIG_FILE": "",
        "OMP_NUM_THREADS": "1",
        "PYTHONFAULTHANDLER": "1",
    }
    with subprocess.Popen(command, env=os.environ | variables) as job:
        try:
            return job.wait(timeout=280)
        finally:
            # torchrun passes a SIGTERM on to its ranks. The hosts ignore one, and end on a SIGKILL.
            job.terminate() if device == "lo" else job.kill()


def on_one_host(job):
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    assert run([*TORCHRUN, "--nproc-per-node=4", *rendezvous, *job], "lo") == 0


def on_two_hosts(job):
    if not ctypes.util.find_library("ucp"):
        pytest.skip("the system has no UCX")
    torchrun = [*TORCHRUN, "--nnodes=2", "--nproc-per-node=2", "--master-addr=192.0.2.1"]
    first, second = (shlex.join([str(HOSTS / "enter"), host, *torchrun, f"--node-rank={host}", *job]) for host in "01")
    status = run([HOSTS / "network", "2", "sh", "-c", f"{first} & {second} && wait $!"], "net0")
    if status == 77:
        pytest.skip("cannot make hosts; that takes unshare, nsenter, ip and user namespaces")
    assert status == 0


@pytest.fixture(scope="module", params=[on_one_host, on_two_hosts])
def placement(request):
    return request.param


@pytest.fixture(scope="module")
def ranks(placement, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    placement([str(JOB), str(folder), "ucc_rs", "gloo"])
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(4)]


@pytest.mark.parametrize("kind", ["ddp", "fsdp2", "tensor_parallel", "fsdp2_over_tensor_parallel", "pipelining"])
def test_the_losses_are_gloos(ranks, kind):
    if kind.startswith("fsdp2") and kind not in ranks[0]["losses"]["gloo"]:
        pytest.skip("this PyTorch cannot run FSDP2 on a CPU")
    ours, gloos = ([rank["losses"][backend][kind] for rank in ranks] for backend in ("ucc_rs", "gloo"))
    # Only the last stage of a pipeline has losses. The fourth step has the first one's batch.
    assert ours[-1][3] < 0.9 * ours[-1][0]
    assert ours == [pytest.approx(losses, rel=1e-11, abs=0) for losses in gloos]


def test_only_ranks_on_different_hosts_need_ucx(ranks, placement):
    apart = placement is on_two_hosts
    assert len({rank["host"] for rank in ranks}) == 1 + apart
    assert [rank["ucx"] for rank in ranks] == [apart] * 4
