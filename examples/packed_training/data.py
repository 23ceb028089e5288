"""Made-up sequences of very different lengths, and how a bin of them becomes one row."""

import random

import torch
from torch import Tensor
from torch.utils.data import Dataset

VOCABULARY = 16
CAPACITY = 64
# The target that the loss leaves out.
PADDING = -100


class Sequences(Dataset[Tensor]):
    """Each counts up in a stride of its own, so only attention to earlier tokens can predict the next."""

    def __init__(self, count: int) -> None:
        rng = random.Random(0)
        self.lengths = [min(3 + int(rng.lognormvariate(2, 0.8)), CAPACITY) for _ in range(count)]

    def __getitem__(self, index: int) -> Tensor:
        """The tokens, and one more as the last target."""
        rng = random.Random(index)
        return (rng.randrange(VOCABULARY) + rng.randint(1, 3) * torch.arange(self.lengths[index] + 1)) % VOCABULARY


def collate(sequences: list[Tensor]) -> Tensor:
    """Gives tokens, positions and targets, padded because a pipeline's shapes are fixed.

    Positions start again with each sequence. Padding is at position 0, so it sees only itself.
    """
    parts = [torch.stack([it[:-1], torch.arange(len(it) - 1), it[1:]]) for it in sequences]
    room = CAPACITY - sum(part.shape[1] for part in parts)
    return torch.cat([*parts, torch.tensor([[0], [0], [PADDING]]).expand(3, room)], dim=1)
