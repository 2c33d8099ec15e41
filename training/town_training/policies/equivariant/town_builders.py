"""The Town Builders network, which keeps a vector for each town.

Each layer updates a town's vector from the next town in the ring, and from the towns of the same
colour. Each action's logit is computed from the towns that the action names. Rotating the ring or
permuting the colours therefore only permutes the logits.
"""

import torch
from torch import Tensor, nn

from town_training.policies.module_policy import GameInfo

WIDTH = 48
TOWNS, SEATS, CHARACTERS, CUBES, ROWS = 8, 5, 12, 20, 8
_FLAG_NAMES = "fourth_colour", "max_only", "finishes_round", "winner_takes_all"
_FLAGS, _CARD = len(_FLAG_NAMES), 9  # A character's card has its cubes and one of eight skills.
_KEY = 8  # the length of the vectors whose dot product pairs a move's source and target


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


class Rules(nn.Module):
    """The layers that read the fields of `observe_rules`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.card = nn.Sequential(nn.Linear(_CARD, 2 * _KEY), nn.ReLU())
        self.town = nn.Linear(2 * SEATS + 2 + _FLAGS, width, bias=False)
        self.whole = nn.Linear(2 * _KEY * (SEATS + 1) + 3 * SEATS + ROWS + _FLAGS, 2 * width, False)
        self.take = nn.Linear(2 * width, 2 * _KEY)

    def forward(
        self, seen: dict[str, Tensor], filled: Tensor, ahead: Tensor, holds: Tensor, bonus: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the rules' terms for the town vectors and the global vector, and card vectors."""
        widths, points = 4 * seen["row_slots"], 5 * seen["row_vp"]
        firsts = (widths.cumsum(1) - widths + 100 * (widths == 0))[:, None]
        reached, soon = ((filled + more > firsts + 0.5).sum(2, keepdim=True) for more in (0, 2))
        last = (widths > 0).sum(1)[:, None, None].expand_as(reached)
        by_row = nn.functional.pad(points, (1, 0))[:, None].expand(-1, TOWNS, -1)
        now, when_full = (
            by_row.gather(2, (rows - ahead).clamp_min(0)) * holds for rows in (reached, last)
        )
        flags = torch.cat([seen[name] for name in _FLAG_NAMES], 1)
        stakes = by_row.gather(2, reached), by_row.gather(2, soon)
        towns = torch.cat([now, when_full, *stakes, flags[:, None].expand(-1, TOWNS, -1)], 2)

        invest = 2 * seen["invest"][..., None]
        cards = self.card(torch.cat([invest, seen["skill"]], 2)) * (invest > 0)
        held = seen["character"] @ cards
        pool = (cards.sum(1) - held.sum(1)) / 3
        score = (32 * seen["vp"] + bonus + 10 * now.sum(1)) / 8
        leads = (score - score[:, :1]) * seen["seated"]
        whole = held.flatten(1), pool, now.sum(1) / 2, when_full.sum(1) / 2, leads, points, flags
        return self.town(towns), self.whole(torch.cat(whole, 1)), cards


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
        self.rules = Rules(width) if "row_vp" in layout else None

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
        towns = self.town(torch.cat(inputs, 2))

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
        whole = self.whole(torch.cat([seen["character"].flatten(1), *totals, *others], 1))
        if self.rules is not None:
            bonus, filled = (
                tied.where(seen["max_only"] == 0, most[:, 0]),
                taken.sum(2, keepdim=True),
            )
            for_towns, for_whole, cards = self.rules(seen, filled, ahead, cubes > 0, bonus)
            towns, whole = towns + for_towns, whole + for_whole
        towns, whole = towns.relu() * present, whole.relu()

        place, ring = torch.arange(TOWNS, device=slots.device), present.sum(1, keepdim=True)
        following = (((place[:, None] + 1) * (place[:, None] + 1 < ring)) == place) * present
        links = torch.stack([following, colour @ colour.transpose(1, 2) / 2], 2).flatten(1, 2)
        for layer in self.layers:
            towns, whole = layer(towns, whole, links, present)

        read, rest = self.by_town(towns), self.take_and_value(whole)
        sources, targets = read[..., 4 : 4 + _KEY], read[..., 4 + _KEY : 4 + 2 * _KEY]
        moves = read[..., 2:3] + read[:, None, :, 3] + sources @ targets.transpose(1, 2) / _KEY
        swaps = read[..., 4 + 2 * _KEY :].transpose(1, 2)
        takes = rest[:, 1:]
        if self.rules is not None:
            takes = takes + (cards * self.rules.take(whole)[:, None]).sum(2)
        logits = read[..., 0], takes, read[..., 1], moves.flatten(1), swaps.flatten(1)
        return torch.cat(logits, 1), rest[:, 0]
