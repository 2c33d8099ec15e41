"""The TOWN66 solo network.

A placement's logit is computed from its tile and its cell. A flip's logit is computed from its
cell.
"""

import torch
from torch import Tensor, nn

from town_training.policies.equivariant.tiles import Placements, Trunk, one_hot_tiles
from town_training.policies.module_policy import GameInfo

WIDTH = 16


class Network(nn.Module):
    def __init__(self, game: GameInfo, width: int, depth: int) -> None:
        super().__init__()
        self.trunk, self.place = Trunk(3, 5, width, depth), Placements(width, 2)
        self.flip = nn.Linear(width, 1)
        self.value = nn.Sequential(
            nn.Linear(2 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 1)
        )

    def forward(self, seen: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        tops, heights, flips = one_hot_tiles(seen["tops"]), seen["heights"], 6 * seen["flips_left"]
        tiles = tops.sum(1), seen["unseen"].flatten(1), (heights[..., None] * tops).sum(1)
        left = heights.sum(1, keepdim=True)
        other = (
            left / 2,
            (heights > 0).sum(1, keepdim=True) / 3,
            flips / 2,
            flips > 0.5,
            flips > 1.5,
        )
        face_down = seen["face_down"].flatten(1)
        town = self.trunk(
            seen["colours"], seen["shapes"], face_down, torch.stack(tiles, 2), torch.cat(other, 1)
        )

        up_and_down = self.place(town, tops)[0].permute(0, 3, 1, 2).flatten(1)
        logits = torch.cat([up_and_down, self.flip(town.cells)[..., 0]], 1)
        # The value starts near the number of tiles left, minus the few that usually stay unplaced.
        return logits, (12 * left - 8 + 2 * self.value(town.whole))[:, 0]
