"""Trains a transformer on packed sequences, in pipelines of `--stages` ranks. Fails unless the loss falls.

torchrun --nproc-per-node 4 --master-addr 127.0.0.1 examples/packed_training/train.py
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.pipelining import ScheduleGPipe, pipeline
from torch.utils.data import DataLoader

import ucc_rs
from data import CAPACITY, PADDING, VOCABULARY, Sequences, collate
from model import Transformer

MICROBATCHES = 2


def loss_of(logits: Tensor, targets: Tensor) -> Tensor:
    """A sum, so that each token weighs the same however full its row is."""
    return nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PADDING, reduction="sum")


def sum_gradients(module: nn.Module, group: dist.ProcessGroup) -> None:
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(flat, group=group)
    for gradient, total in zip(gradients, torch.split(flat, [it.numel() for it in gradients]), strict=True):
        gradient.copy_(total.view_as(gradient))


def train(n_stages: int, epochs: int) -> list[float]:
    """Gives each epoch's loss per token."""
    replicas = dist.get_world_size() // n_stages
    mesh = dist.device_mesh.init_device_mesh("cpu", (replicas, n_stages), mesh_dim_names=("data", "pipeline"))
    replica, stage_index = divmod(dist.get_rank(), n_stages)

    # Every rank plans alone, and all come to the same plans.
    torch.manual_seed(0)
    model = Transformer(VOCABULARY, CAPACITY)
    sequences = Sequences(256)
    example = tuple(collate([sequences[0]])[:2, None])
    split = ucc_rs.split_model(model, n_stages, example)
    pipe = pipeline(model, example, split_spec=split.split_spec)
    stage = pipe.build_stage(stage_index, torch.device("cpu"), mesh.get_group("pipeline"))
    schedule = ScheduleGPipe(stage, MICROBATCHES, loss_fn=loss_of)
    optimizer = torch.optim.Adam(stage.submod.parameters(), lr=5e-3)

    # A bin is one microbatch, so each microbatch of each replica counts as a rank. The costs are
    # those of an attention kernel that skips the masked blocks.
    lengths = sequences.lengths
    costs = [length**2 for length in lengths]
    samplers = [
        ucc_rs.PackedBatchSampler(lengths, CAPACITY, costs=costs, rank=rank, world_size=replicas * MICROBATCHES)
        for rank in range(replica * MICROBATCHES, (replica + 1) * MICROBATCHES)
    ]
    loaders = [DataLoader(sequences, batch_sampler=sampler, collate_fn=collate) for sampler in samplers]
    if dist.get_rank() == 0:
        print(f"stages: {split.stages}\n{len(lengths)} sequences in {len(loaders[0])} steps")

    history = []
    for epoch in range(epochs):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        total = torch.zeros(())
        for rows in zip(*loaders, strict=True):
            tokens, positions, targets = torch.stack(rows, dim=1)
            losses: list[Tensor] = []
            optimizer.zero_grad()
            if stage.is_first:
                schedule.step(tokens, positions, target=targets, losses=losses)
            else:
                schedule.step(target=targets, losses=losses)
            sum_gradients(stage.submod, mesh.get_group("data"))
            optimizer.step()
            # Only the last stage has any.
            total += sum(loss.item() for loss in losses)
        dist.all_reduce(total)
        history.append(total.item() / sum(lengths))
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: loss {history[-1]:.4f}")
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="ucc_rs")
    parser.add_argument("--stages", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    if "WORLD_SIZE" not in os.environ:
        parser.error("run this under torchrun")
    if options.stages < 1 or int(os.environ["WORLD_SIZE"]) % options.stages:
        parser.error("--stages must divide the number of ranks")
    if options.epochs < 2:
        parser.error("it takes 2 epochs to see the loss fall")

    dist.init_process_group(options.backend)
    history = train(options.stages, options.epochs)
    dist.destroy_process_group()
    if not history[-1] < 0.8 * history[0]:
        raise SystemExit(f"the loss did not fall: {history}")


if __name__ == "__main__":
    main()
