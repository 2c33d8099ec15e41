"""Town Builders: a vector for each town, which hears from its neighbours and its colour.

Each action's logit is read from the towns that it names, so the ring may be turned and its colours
renamed.
"""

import torch
from torch import Tensor, nn

from town_training.policies.module_policy import GameInfo

WIDTH = 48
TOWNS, SEATS, CHARACTERS, CUBES = 8, 5, 12, 20
_KEY = 8  # the width in which a move's source and target meet


class Ring(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.towns, self.from_whole = nn.Linear(3 * width, width), nn.Linear(2 * width, width)
        self.whole = nn.Linear(3 * width, 2 * width)

    def forward(
        self, towns: Tensor, whole: Tensor, links: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        heard = (links @ towns).reshape(-1, TOWNS, 2 * towns.shape[2])
        mixed = self.towns(torch.cat([towns, heard], 2)) + self.from_whole(whole)[:, None]
        towns = (towns + mixed.relu()) * present
        return towns, whole + self.whole(torch.cat([whole, towns.sum(1) / 4], 1)).relu()


class Network(nn.Module):
    def __init__(self, game: GameInfo, width: int, depth: int) -> None:
        super().__init__()
        layout = game.observation_layout
        slots, invested = layout["slots"].shape[2], layout["invested"].shape[0]
        self.others = [name for name in ("phase", "ending", "last_seat") if name in layout]
        others = sum(layout[name].shape[0] for name in self.others)
        self.town = nn.Linear(SEATS * 7 + 3 * slots + invested, width)
        self.whole = nn.Linear(SEATS * (CHARACTERS + 9) + others + 2, 2 * width)
        self.layers = nn.ModuleList(Ring(width) for _ in range(depth))
        pairs = (game.num_actions - CHARACTERS - TOWNS * (2 + TOWNS)) // TOWNS
        self.by_town = nn.Linear(width, 2 + 2 + 2 * _KEY + pairs)
        self.take_and_value = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, CHARACTERS + 1)
        )

    def forward(self, seen: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        slots, colour, seated = seen["slots"], seen["colour"], seen["seated"][:, None]
        present, taken = colour.sum(2, keepdim=True), slots.sum(2)
        depth, is_open = taken.mean(2, keepdim=True), present * (1 - taken[..., -1:])
        cubes = slots.sum(3) + CUBES * seen["extension"]
        earliness = slots @ 0.5 ** torch.arange(1, slots.shape[3] + 1, device=slots.device)
        claim = cubes + earliness + seen["extension_order"] * 0.5 ** slots.shape[3]
        ahead = (claim[:, :, None] > claim[..., None]).sum(3)
        lead = (cubes > 0) * (5 * depth - ahead).clamp_min(0) / 3
        by_colour = colour.transpose(1, 2) @ cubes
        of_its_colour, most = colour @ by_colour, by_colour.amax(1, keepdim=True)
        behind = (most - of_its_colour) * present
        last = (slots * (taken - nn.functional.pad(taken[..., 1:], (0, 1)))[:, :, None]).sum(3)
        margin = (claim - claim.amax(2, keepdim=True)).clamp_min(-3) * seated / 2
        by_seat = (
            cubes / 2,
            lead,
            margin,
            last,
            of_its_colour / 4,
            behind.clamp_max(3) / 2,
            (behind < 0.5) * seated,
        )
        inputs = *by_seat, taken, slots[:, :, 0], slots[:, :, 1], seen["invested"].transpose(1, 2)
        towns = self.town(torch.cat(inputs, 2)).relu() * present

        tied = (by_colour * (by_colour > most - 0.5)).sum(1)
        standing = (32 * seen["vp"] + tied + 3 * lead.sum(1)) / 8
        totals = [seated[:, 0], 5 * seen["hand"], 2 * seen["stock"], 4 * seen["vp"], most[:, 0] / 4]
        totals += (
            tied / 8,
            lead.sum(1) / 3,
            by_colour.sum(1) / 10,
            (standing - standing[:, :1]) * seated[:, 0],
        )
        others = (present - is_open).sum(1), depth.sum(1) / 2, *(seen[name] for name in self.others)
        whole = self.whole(torch.cat([seen["character"].flatten(1), *totals, *others], 1)).relu()

        place, ring = torch.arange(TOWNS, device=slots.device), present.sum(1, keepdim=True)
        following = (((place[:, None] + 1) * (place[:, None] + 1 < ring)) == place) * present
        links = torch.stack([following, colour @ colour.transpose(1, 2) / 2], 2).flatten(1, 2)
        for layer in self.layers:
            towns, whole = layer(towns, whole, links, present)

        read, rest = self.by_town(towns), self.take_and_value(whole)
        sources, targets = read[..., 4 : 4 + _KEY], read[..., 4 + _KEY : 4 + 2 * _KEY]
        moves = read[..., 2:3] + read[:, None, :, 3] + sources @ targets.transpose(1, 2) / _KEY
        swaps = read[..., 4 + 2 * _KEY :].transpose(1, 2)
        logits = read[..., 0], rest[:, 1:], read[..., 1], moves.flatten(1), swaps.flatten(1)
        return torch.cat(logits, 1), rest[:, 0]
