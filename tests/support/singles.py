"""The five single environments, and the few calls in which PettingZoo's and Gymnasium's differ."""

import random

import gymnasium
import numpy as np
import pytest

from town_envs import AECGame, town66_v0, town_builders_v0

GYMNASIUM_IDS = {
    "town66": "town_envs:Town66-v0",
    "town66_solo": "town_envs:Town66Solo-v0",
    "town_builders": "town_envs:TownBuilders-v0",
}
AEC_MODULES = {"town66": town66_v0, "town_builders": town_builders_v0}
KINDS = [f"aec {game}" for game in AEC_MODULES] + [f"gymnasium {game}" for game in GYMNASIUM_IDS]

every_kind = pytest.mark.parametrize("kind", KINDS)
every_game = pytest.mark.parametrize("game", GYMNASIUM_IDS)
multiplayer_games = pytest.mark.parametrize("game", AEC_MODULES)
every_lineup = pytest.mark.parametrize(
    ("game", "num_players"),
    [("town66", count) for count in (2, 3, 4)] + [("town_builders", count) for count in (3, 4, 5)],
)
expects_forfeits = pytest.mark.filterwarnings("ignore:an illegal action ended a game")


def make(kind, **settings):
    """One of `KINDS`; or for a game's name, the environment in which the caller plays all seats."""
    interface, _, game = kind.rpartition(" ")
    if interface == "gymnasium" or game == "town66_solo":
        return gymnasium.make(GYMNASIUM_IDS[game], **settings).unwrapped
    return AEC_MODULES[game].env(**settings)


def started(kind, seed=0, position=None, **settings):
    env = make(kind, **settings)
    env.reset(seed=seed, options=None if position is None else {"position": position})
    return env


def step(env, action):
    """Make a move, and return the rewards that the environment reports, as a list."""
    result = env.step(action)
    return list(env.rewards.values()) if isinstance(env, AECGame) else [result[1]]


def legal_actions(env):
    return np.flatnonzero(env.action_masks()).tolist()


def an_illegal_action(env):
    return int(np.argmin(env.action_masks()))


def walk(env, seed=0):
    """Play at random to the end, yielding before each move and after the last."""
    rng = random.Random(seed)
    yield env
    while actions := legal_actions(env):
        env.step(rng.choice(actions))
        yield env


def advanced(env, moves):
    for _ in zip(range(moves + 1), walk(env), strict=False):
        pass
    assert legal_actions(env), "the game should not be over yet"
    return env


def future(env, seed=0):
    """All that the rest of a game of random moves shows and pays, and then the next deal."""
    rng, seen = random.Random(seed), []
    while actions := legal_actions(env):
        seen.append((env.position(), env.observation().tobytes(), step(env, rng.choice(actions))))
    seen.append(env.position())
    env.reset()
    return [*seen, env.position()]
