"""A pinned player keeps its moves, and a version of the move features keeps its numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

import town_envs
from tests.golden import players
from tests.golden.players import PLANS, SETUPS, seated, stored
from tests.support.costs import slow_if
from town_envs.agents import make_agent
from town_envs.agents.registry import offered, versions_of
from town_envs.network.features import features_of

SKILLS = ["none", "swap", "extend", "extend", "move", "same_town"]
CAST = [
    {"name": name, "invest": invest, "skill": skill}
    for name, invest, skill in zip("abcdef", [6, 3, 2, 4, 1, 5], SKILLS, strict=True)
]
RAGGED = {"row_slots": [3, 1, 2], "row_vp": [2, 3, 7], "colour_bonus": "max_only"}
FEATURED = [
    *SETUPS,
    ("town66-v0", {"num_players": 3}),
    ("town_builders-v0", {"num_players": 4, **RAGGED, "characters": CAST}),
]
FEATURES = Path(players.__file__).with_name("features.npz")


def departures(plan):
    """Where the player, led through its stored game, would now move otherwise."""
    (games, agent), found = seated(*plan), []
    for number, action in enumerate(stored()[json.dumps(plan)]):
        if (chosen := agent.act_batch(games)[0]) != action:
            network = getattr(agent, "prior", agent)
            priors = network.action_scores(games.states, np.arange(1), np.zeros(1, np.uint64))[0]
            is_rounding = (
                network.evaluator is not None and abs(priors[chosen] - priors[action]) < 1e-4
            )
            found += [] if is_rounding else [number]
        step = games.step([action])
    assert step.terminated[0]
    return found


def is_costly(player, game, options):
    return player.startswith("expert") or (player.startswith("ppo") and game != "town66-v0")


@pytest.mark.parametrize(
    "plan",
    [slow_if(is_costly(*plan), plan) for plan in PLANS],
    ids=lambda plan: f"{plan[0]} {plan[1]} {len(plan[2])}",
)
def test_a_pinned_agent_keeps_its_moves(plan):
    assert departures(plan) == [], players.__doc__


def test_every_version_is_pinned_and_none_has_been_dropped():
    built_in = [name for name, about in offered().items() if "registered" not in about]
    assert {version for name in built_in for version in versions_of(name)} <= set(players.AGENTS)
    assert set(stored()) == set(map(json.dumps, PLANS))


def feature_rows(game, options, version):
    """`[features, moves]` in ten-thousandths, over seeded games."""
    games, greedy = town_envs.batch(game, 4, seed=0, **options), make_agent("greedy-v0", 0)
    step, rows = games.reset(), []
    for turn in range(90):
        if turn % (7 if "solo" in game else 3) == 0:
            moves = town_envs.move_features(game, step.observation, version=version, **options)
            rows.append(moves.features[moves.actions >= 0])
        step = games.step(games.sample_actions() if turn % 4 == 3 else greedy.act_batch(games))
    return np.rint(np.concatenate(rows).T * 1e4).astype(np.int32)


@pytest.mark.parametrize("version", [0, slow_if(True, 1)])
@pytest.mark.parametrize(
    "number", [slow_if("builders" in game, number) for number, (game, _) in enumerate(FEATURED)]
)
def test_a_version_of_the_features_keeps_every_value(number, version):
    game, options = FEATURED[number]
    pinned = np.load(FEATURES)[f"v{version}-{number}"]
    # Where a version begins with the features of the one before, only its own are stored.
    first = features_of(town_envs.batch(game).ruleset.game, version).LAYOUT.size - len(pinned)
    np.testing.assert_allclose(feature_rows(game, options, version)[first:], pinned, atol=1, rtol=0)
