"""The TOWN66 network, which computes each action's logit from the action's tile and cell."""

import torch
from torch import Tensor, nn

from town_training.policies.equivariant.tiles import COUNT, Placements, Trunk, one_hot_tiles
from town_training.policies.module_policy import GameInfo

WIDTH = 16


class Network(nn.Module):
    def __init__(self, game: GameInfo, width: int, depth: int) -> None:
        super().__init__()
        self.trunk, self.place = Trunk(5, 36, width, depth), Placements(width, 1)
        self.exchange_and_discard = nn.Linear(width, 2)
        self.keep_retire_and_value = nn.Sequential(
            nn.Linear(2 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 3)
        )

    def forward(self, seen: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        hand, unseen, backs = one_hot_tiles(seen["hand"]), seen["unseen"], 4 * seen["backs"]
        held = backs[:, 1:, :, None] * (unseen / unseen.sum(2, keepdim=True).clamp_min(1))[:, None]
        tiles = torch.cat(
            [hand.sum(1, keepdim=True), unseen.flatten(1)[:, None], held.flatten(2)], 1
        )
        sizes = backs.sum(2, keepdim=True)
        bag = unseen.flatten(1).sum(1, keepdim=True) - sizes[:, 1:].sum(1)
        other = [
            (sizes > torch.arange(4, device=sizes.device)).flatten(1),
            sizes[:, 1:, 0] < sizes[:, :1, 0],
        ]
        other += [
            seen["seated"],
            seen["out"],
            seen["out"] > 0,
            seen["phase"],
            seen["exchanges"],
            bag / 12,
            bag == 0,
        ]
        face_down = unseen.new_zeros(1, COUNT).expand(unseen.shape[0], -1)
        town = self.trunk(
            seen["colours"], seen["shapes"], face_down, tiles.transpose(1, 2), torch.cat(other, 1)
        )

        placements, slots = self.place(town, hand)
        by_slot, rest = self.exchange_and_discard(slots), self.keep_retire_and_value(town.whole)
        logits = placements.flatten(1), by_slot.transpose(1, 2).flatten(1), rest[:, :2]
        return torch.cat(logits, 1), rest[:, 2]
