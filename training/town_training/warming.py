"""Compiling all the code ahead of time, by using each part of the package once."""

import contextlib
import importlib.util
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import town_envs
import town_training
from town_envs.agents import registry
from town_envs.api.batch.batch import LARGEST_CACHED
from town_envs.checks import InputError
from town_envs.core import kernels
from town_envs.core.explicit_chance import ExplicitGame
from town_envs.core.game import Game
from town_envs.core.measures import win_shares
from town_envs.core.observing import FLOAT32, UINT8
from town_envs.jit import notice
from town_envs.parallel.executor import open_executor
from town_envs.registration import make_env, make_vector_env

Use = Callable[[Game], None]

_TINY_RUN = {
    "num_envs": 8,
    "total_timesteps": 64,
    "threads": 1,
    "evaluation": {"games": 2},
}
_ALGORITHMS = {
    "ppo": {"n_steps": 8, "batch_size": 32},
    "search": {"simulations": 2, "games": 2, "gate_games": 2},
}


def compile_all(games: Sequence[Game], workers: int) -> None:
    if kernels.deal(games[0]).stats.cache_path is None:  # type: ignore[attr-defined]
        raise InputError("no folder can hold compiled code: set NUMBA_CACHE_DIR to a writable one")
    # The slowest tasks come first. Neighbouring tasks are for different games, so two workers do
    # not compile the same kernel at the same time.
    uses: list[Use] = [_agents, _batches, _environments, _measures]
    if all(map(importlib.util.find_spec, ("torch", "sb3_contrib"))):
        uses.insert(0, _training)
    if importlib.util.find_spec("jax"):
        uses.insert(-2, _jax)
    tasks = list(itertools.product(uses, games))
    with open_executor(min(workers, len(tasks))) as executor:
        executor.map(_run, tasks, label="compiling")


def _run(task: tuple[Use, Game]) -> None:
    use, game = task
    notice.keep_quiet()
    use(game)


def _batches(game: Game) -> None:
    too_many_for_the_cache = LARGEST_CACHED // (4 * game.ruleset().layout.size) + 1
    for count, dtype in (1, FLOAT32), (1, UINT8), (too_many_for_the_cache, FLOAT32):
        games = town_envs.batch(game, count, seed=0, dtype=dtype)
        games.reset()
        town_envs.symmetric(games, games.observe(0)[:1])
        games.step(games.sample_actions())
        games.restore(games.snapshot())
        games.resample(0)


def _environments(game: Game) -> None:
    env = make_env(game, render_mode="svg" if game.has_module("drawing") else "ansi")
    env.reset(seed=0)
    env.reset(options={"position": env.position()})
    env.resampled(0)
    env.state()
    env.render()
    env.step(min(env.legal_moves()))
    with contextlib.suppress(InputError):  # A user's game may not support information states.
        env.information_state()
    if game.has_module("transcript"):
        ExplicitGame(game.ruleset())
        ExplicitGame(game.ruleset(), env.states).observation(0)
        game.module("transcript").memory(env.states, 0, 0)
    # `random` and `greedy` each have their own kernels. All other opponents are called from Python.
    opponents = [None] if game.is_solo else ["random", "greedy", lambda _, masks: masks.argmax(1)]
    rulesets: list[dict[str, Any]] = [{"opponent": opponent} for opponent in opponents]
    # A line-up with both `random` and `greedy` also has its own kernels, and needs three seats.
    with contextlib.suppress(InputError):
        game.ruleset(num_players=3)
        rulesets.append({"opponent": ["random", "greedy"], "num_players": 3})
    for settings, dtype in itertools.product(rulesets, (FLOAT32, UINT8)):
        make_env(game, **settings).reset(seed=0)
        for count in 1, 2:  # numba gives a column with one row a different array type.
            envs = make_vector_env(game, num_envs=count, dtype=dtype, **settings)
            envs.reset(seed=0)
            envs.step(envs.sample_actions())
            envs.action_masks()


def _agents(game: Game) -> None:
    games = town_envs.batch(game, seed=0)
    observations = games.reset().observation
    built_in = [name for name in registry.offered() if registry.pinned(name) != name]
    for name in itertools.chain.from_iterable(map(registry.versions_of, built_in)):
        if _can_play(name, game):
            registry.make_agent(name, 0).act_batch(games)
    town_envs.evaluate("random", game.ruleset(), games=1, quiet=True)
    for version in _feature_versions(game):
        town_envs.move_features(game, observations, version=version)


def _jax(game: Game) -> None:
    import jax

    from town_envs.jax import make

    with jax.default_device(jax.devices("cpu")[0]):
        env, key = make(game), jax.random.key(0)
        state = env.resample(env.init(key), key)
        env.full_state(state)
        for name in "random", "greedy", *registry.versions_of("ppo"):
            if _can_play(name, game):
                env.act(name, state, key)


def _measures(game: Game) -> None:
    games = town_envs.batch(game, 8, seed=0, auto_reset=False)
    games.reset()
    states = games.states
    tally = game.module("measures").Tally(states) if game.has_module("measures") else None
    while len(rows := states.unfinished()):
        actions = games.sample_actions()[rows]
        if tally:
            tally.watch(states, rows, actions)
        states.play(rows, actions)
    wins = win_shares(states.results(np.arange(len(states))).ranks)
    if tally:
        tally.measures(states, wins)


def _training(game: Game) -> None:
    for dtype in FLOAT32, UINT8:
        envs = town_training.make_vec_env(game.id, 1, dtype=dtype)
        envs.reset()
        envs.step(envs.sample_actions())
    policies = [{"kind": "mlp"}, *({"features": version} for version in _feature_versions(game))]
    configs: list[dict[str, Any]] = [
        {"algorithm": algorithm, algorithm: settings, "policy": policy}
        for policy in policies
        for algorithm, settings in _ALGORITHMS.items()
    ]
    # Also train against networks that read other versions of the move features.
    if not game.is_solo:
        opponents = [name for name in registry.versions_of("ppo") if _can_play(name, game)]
        configs += [
            {"ppo": _ALGORITHMS["ppo"], "policy": policy, "self_play": {"opponents": {name: 1}}}
            for policy, name in itertools.product(policies[1:], opponents)
        ]
    for config in configs:
        with tempfile.TemporaryDirectory() as folder:
            town_training.train(_TINY_RUN | {"game": game.id} | config, folder, quiet=True)


def _can_play(name: str, game: Game) -> bool:
    try:
        registry.make_agent(name).check(game.ruleset())
    except ValueError:  # No network is shipped for a user's game.
        return False
    return True


def _feature_versions(game: Game) -> Iterator[int]:
    return itertools.takewhile(lambda n: game.has_module(f"features_v{n}"), itertools.count())
