"""States, symmetries and information states are those of release 0.3.0, which gave the digests."""

import copy
import hashlib
import random

import numpy as np
import pytest

import town_envs
from town_envs import town_builders_v0
from town_envs.games import find_game
from town_envs.registration import make_env

FINISH = {"num_players": 5, "last_round": "finish", "colours": 3}
CASES = [
    ("town66", {}, "70f60906d06f6400", "042317f128f63b87"),
    ("town66", {"num_players": 4, "history": 3}, "29c8b30a337b3cea", "80544042e388e000"),
    ("town66_solo", {"flips": 6}, "3aa1352b708cd4dd", "0097438162872b5f"),
    ("town_builders", {}, "6fadf93e2b8af50f", "41bf4641f6af5d5d"),
    (
        "town_builders",
        FINISH | {"row_slots": [1, 3, 2], "row_vp": [1, 2, 3]},
        "a78b91d13331d5b0",
        "83791b45fa0a0430",
    ),
]


def arrays_digest(game, options):
    games, digest = town_envs.batch(game, 64, seed=0, **options), hashlib.sha256()
    games.reset()
    for _ in range(30):
        games.step(games.sample_actions())
    states = games.state(np.arange(64) % games.num_players)
    no_position = np.arange(states.size).reshape(states.shape) ** 2 % 7
    observations = [states[:, :size] for size in games.ruleset.observation_sizes]
    for rows in states, no_position, (255 * states).astype(np.uint8), *observations:
        renamed, action_map = town_envs.symmetric(games, rows, seed=1)
        assert renamed.dtype == rows.dtype
        digest.update(rows.tobytes() + renamed.tobytes() + action_map.astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def texts_digest(game, options):
    """Seats are asked at random moves, also in resampled copies and after loading a position."""
    env, generator, texts = make_env(find_game(game), **options).unwrapped, random.Random(0), []
    for seed in range(6):
        env.reset(seed=seed)
        for move in range(1000):
            for view in (
                [env, env.resampled(move)] if move % 9 == 5 and env.legal_moves() else [env]
            ):
                seats = range(len(env.scores()))
                texts += [
                    view.information_state(seat) for seat in seats if generator.random() < 0.6
                ]
            if not (legal := list(env.legal_moves())):
                break
            if move == 3 * seed and seed % 2:
                env.reset(seed=1, options={"position": env.position()})
            env.step(legal[int(generator.random() * len(legal))])
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


@pytest.mark.parametrize(("game", "options", "arrays", "texts"), CASES)
def test_they_are_as_they_were(game, options, arrays, texts):
    assert (arrays_digest(game, options), texts_digest(game, options)) == (arrays, texts)


def test_branches_of_one_game_keep_their_own_information_states():
    root = town_builders_v0.env()
    root.reset(seed=0)
    start, moves = root.information_state(0), root.legal_moves()
    for action, name in [*moves.items()] * 2:
        branch = copy.deepcopy(root)
        branch.step(action)
        assert branch.information_state(0) == f"{start}\n0: {name}"
    assert len(moves) > 1 and root.information_state(0) == start
