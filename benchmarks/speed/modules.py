"""The small networks whose training is timed."""

from typing import Any

import torch
from torch import Tensor, nn

WIDTH = 128


class Plain(nn.Module):
    def __init__(self, game: Any) -> None:
        super().__init__()
        self.body = nn.Linear(game.observation_size, WIDTH)
        self.heads = nn.Linear(WIDTH, game.num_actions + 1)

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, ...]:
        heads = self.heads(self.body(observations).tanh())
        return heads[:, 1:], heads[:, 0]


class Recurrent(Plain):
    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.cell = nn.GRUCell(WIDTH, WIDTH)

    def initial_hidden(self, count: int) -> Tensor:
        return torch.zeros(count, WIDTH)

    def forward(
        self, observations: Tensor, action_masks: Tensor, hidden: Tensor
    ) -> tuple[Tensor, ...]:
        hidden = self.cell(self.body(observations).tanh(), hidden)
        heads = self.heads(hidden)
        return heads[:, 1:], heads[:, 0], hidden
