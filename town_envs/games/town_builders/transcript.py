"""Writes a game of Town Builders as a list of chance outcomes and actions.

Each outcome is a town card or a character.
"""

from town_envs.core.game import Ruleset
from town_envs.core.history import first_state_and_actions
from town_envs.core.states import States
from town_envs.games.town_builders.options import COLOUR_NAMES, MAX_CHARACTERS, Options
from town_envs.games.town_builders.rules import CARDS_PER_COLOUR
from town_envs.games.town_builders.towns import SPARE_TOWNS

OUTCOMES = max(CARDS_PER_COLOUR * len(COLOUR_NAMES), MAX_CHARACTERS)


def outcome_name(options: Options, earlier: int, outcome: int) -> str:
    if (seat := earlier - options.num_players - SPARE_TOWNS) >= 0:
        return f"seat {seat} is the {options.characters[outcome].name}"
    colour, card = divmod(outcome, CARDS_PER_COLOUR)
    return f"town {earlier} is {COLOUR_NAMES[colour]} card {card}"


def transcript(states: States, row: int) -> list[int]:
    first, actions = first_state_and_actions(states.ruleset, states.logs[row])
    seats = states.ruleset.num_players
    colours = first["colour"][0, : seats + SPARE_TOWNS].tolist()
    cards = [CARDS_PER_COLOUR * one + colours[:town].count(one) for town, one in enumerate(colours)]
    return [*cards, *first["character"][0, :seats].tolist(), *actions]


def memory_size(ruleset: Ruleset) -> int:
    return ruleset.log_size


def memory(states: States, row: int, seat: int) -> list[float]:
    """Return the game's chance outcomes and actions so far, each scaled to between 0 and 1.

    The result is the same for every seat, because the game has no hidden information.
    """
    highest = max(OUTCOMES, states.ruleset.action_count)
    return [(event + 1) / highest for event in transcript(states, row)]
