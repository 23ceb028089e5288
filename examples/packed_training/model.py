"""A small decoder-only transformer whose rows each hold several sequences."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        output: Tensor = x + self.down(functional.gelu(self.up(self.mlp_norm(x))))
        return output


def block_diagonal_mask(positions: Tensor) -> Tensor:
    """Lets a token see itself and the earlier tokens of its sequence, which began `position` tokens ago."""
    column = torch.arange(positions.shape[1], device=positions.device)
    distance = column[:, None] - column
    is_seen = (distance >= 0) & (distance <= positions[:, :, None])
    # Added to the scores. Older pipelining can only pass floating-point tensors between stages.
    return torch.where(is_seen, 0.0, -torch.inf)[:, None]


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, longest: int, width: int = 32, heads: int = 2, depth: int = 4) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(longest, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        # A traced stage takes its inputs in the order that it first uses them, so `tokens` comes first.
        x = self.tokens(tokens) + self.positions(positions)
        mask = block_diagonal_mask(positions)
        for block in self.blocks:
            x = block(x, mask)
        logits: Tensor = self.head(self.norm(x))
        # Older pipelining detaches the output in place, which a view does not allow.
        return logits.clone()
