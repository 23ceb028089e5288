"""Trains one model in each kind of parallelism, on each backend in turn. Run by torchrun, on 4 ranks.

    training_job.py FOLDER BACKEND...

Each rank writes what it saw to FOLDER/RANK.json. Nothing here imports the package under test:
PyTorch has to find it through its entry point.
"""

import json
import os
import socket
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import gelu, mse_loss
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

RANKS = 4
# The ranks do not divide the width, so FSDP pads. A weight has 1 MB, and a bias a few hundred bytes.
WIDTH, HIDDEN = 62, 2048
BATCH, STEPS, EPOCHS = 8, 3, 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, HIDDEN)
        self.down = nn.Linear(HIDDEN, WIDTH)

    def forward(self, x):
        return x + self.down(gelu(self.up(self.norm(x))))


def new_model(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(*(Block() for _ in range(RANKS)))


def new_mesh(*shape):
    # DTensor's caches would take equal meshes of different backends for one.
    names = tuple(f"{dist.get_backend()}_{axis}" for axis in range(len(shape)))
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=names)
    assert {dist.get_backend(mesh.get_group(name)) for name in names} == {dist.get_backend()}
    return [mesh[name] for name in names]


def train(model, shard, backward=None):
    """Gives each step's loss, on a shard of the data. Each epoch forks its workers anew."""
    inputs = torch.randn(STEPS * BATCH, WIDTH, generator=torch.Generator().manual_seed(shard))
    data = TensorDataset(inputs, inputs.roll(1, dims=1))
    loader = DataLoader(data, BATCH, num_workers=2, multiprocessing_context="fork", timeout=120)
    # Unlike Adam, this shows gradients that are off by a factor.
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(EPOCHS):
        for x, y in loader:
            optimizer.zero_grad()
            if backward:
                losses += backward(x, y)
            else:
                losses.append(mse_loss(model(x), y))
                losses[-1].backward()
            optimizer.step()
    return [loss.item() for loss in losses]


def shard_parameters(model, mesh):
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return model


def split_layers(model, mesh):
    for block in model:
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return model


def ddp():
    # The replicas agree only after DDP's broadcast. Small buckets keep several allreduces in flight.
    model = DistributedDataParallel(new_model(seed=dist.get_rank()), bucket_cap_mb=1)
    return train(model, dist.get_rank())


def fsdp2():
    return train(shard_parameters(new_model(), *new_mesh(RANKS)), dist.get_rank())


def tensor_parallel():
    return train(split_layers(new_model(), *new_mesh(RANKS)), 0)


def fsdp2_over_tensor_parallel():
    data, tensor = new_mesh(2, RANKS // 2)
    return train(shard_parameters(split_layers(new_model(), tensor), data), data.get_local_rank())


def pipelining():
    rank = dist.get_rank()
    block = new_model()[rank]
    # PyTorch 2.6's 1F1B hangs on Gloo.
    kind = Schedule1F1B if torch.__version__ >= "2.7" else ScheduleGPipe
    schedule = kind(PipelineStage(block, rank, RANKS, torch.device("cpu")), RANKS, loss_fn=mse_loss)

    def backward(x, y):
        losses = []
        if rank == 0:
            schedule.step(x)
        elif rank < RANKS - 1:
            schedule.step()
        else:
            schedule.step(target=y, losses=losses)
        return [torch.stack(losses).mean()] if losses else []

    return train(block, 0, backward)


def main(folder, *backends):
    # Backends add in different orders, which then changes only the last few of 16 digits.
    torch.set_default_dtype(torch.float64)
    kinds = [ddp, tensor_parallel, pipelining]
    # PyTorch 2.6 lacks this, which FSDP2 needs on a CPU with any backend.
    if hasattr(torch.cpu.Stream, "record_event"):
        kinds += [fsdp2, fsdp2_over_tensor_parallel]
    losses = {}
    for backend in backends:
        dist.init_process_group(backend, timeout=timedelta(seconds=120))
        losses[backend] = {kind.__name__: kind() for kind in kinds}
        dist.barrier()
        dist.destroy_process_group()
    seen = {"losses": losses, "host": socket.gethostname(), "ucx": "libucp.so" in Path("/proc/self/maps").read_text()}
    Path(folder, f"{os.environ['RANK']}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
