"""`equivariant`: networks over the observation alone, whose weights are shared over symmetries.

None tries a move or asks a heuristic. Their inputs are sums and products of the observation's own
fields, and a renamed observation gives the same logits, renamed.
"""

import importlib
import importlib.util
from typing import Any

from torch import Tensor, nn

from town_envs.checks import InputError, whole_number
from town_training.policies.module_policy import GameInfo


class Equivariant(nn.Module):
    """The `Network` in the file that has the game's name."""

    def __init__(self, game: GameInfo, width: int | None = None, depth: int = 2) -> None:
        super().__init__()
        name = f"{__name__}.{game.id.removesuffix('-v0')}"
        if not importlib.util.find_spec(name):
            raise InputError(f"there is no equivariant network for {game.id}")
        module = importlib.import_module(name)
        width = whole_number(
            "policy.kwargs.width", module.WIDTH if width is None else width, 1, 1024
        )
        self.layout = game.observation_layout
        self.network = module.Network(
            game, width, whole_number("policy.kwargs.depth", depth, 1, 32)
        )

    def forward(self, observations: Tensor, action_masks: Tensor) -> Any:
        fields = {
            name: observations[:, field.start : field.stop].unflatten(1, field.shape)
            for name, field in self.layout.items()
        }
        return self.network(fields)
