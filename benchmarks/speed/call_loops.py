"""The loops behind `calls`. Each takes a game first, which it plays at its smallest table."""

import functools
import tempfile
from pathlib import Path
from random import random
from typing import Any

import gymnasium
import numpy as np

import town_envs
import town_training
from benchmarks.speed.shared_loops import frame_loop, gymnasium_loop, rl_environment_loop
from benchmarks.speed.worker import Loop
from town_envs.agents import make_agent
from town_envs.games import find_game
from town_envs.network.finding import find_checkpoint

_OPENING_MOVES, _TRAINING_STEPS = 30, 20_000


def one_seat(game: str, opponent: str) -> Loop:
    """It counts only the learner's own moves."""
    env: Any = gymnasium.make(find_game(game).gymnasium_id, opponent=opponent)
    return gymnasium_loop(env)


def vector(game: str, count: int, opponent: str) -> Loop:
    envs: Any = gymnasium.make_vec(find_game(game).gymnasium_id, count, opponent=opponent)
    envs.reset(seed=0)
    # A game that has ended spends the next step on its reset, which is no move.
    return lambda: count - int(np.count_nonzero(envs.step(envs.sample_actions())[2]))


def steps(game: str, count: int, is_largest: bool = False) -> Loop:
    size = {"num_players": max(find_game(game).module("options").PLAYER_COUNTS)}
    games = _under_way(game, count, **size if is_largest else {})[0]
    return lambda: len(games.step(games.sample_actions()).to_move)


def on_a_batch(game: str, count: int, call: str) -> Loop:
    games, step = _under_way(game, count)
    if call == "state":
        return lambda: len(games.state(step.to_move))
    if call == "symmetric":
        return lambda: len(town_envs.symmetric(game, step.observation)[0])
    agent = make_agent(call, 0)
    return lambda: len(agent.act_batch(games))


def each_move(game: str, call: str) -> Loop:
    """Random games with one more call before every move: a method, or an agent's `act`."""
    env = getattr(town_envs, f"{game}_v0").env()
    if call in ("greedy", "ppo"):
        ask = functools.partial(make_agent(call, 0).act, env)
    else:
        ask = int if call == "nothing" else getattr(env, call)

    def play() -> int:
        moves = 0
        env.reset()
        while len(legal := env.action_masks().nonzero()[0]):
            ask()
            env.step(legal[int(random() * len(legal))])
            moves += 1
        return moves

    return play


def frames(game: str) -> Loop:
    return frame_loop(getattr(town_envs, f"{game}_v0").env(render_mode="rgb_array"))


def open_spiel(game: str, is_default: bool) -> Loop:
    import town_envs.openspiel  # noqa: F401  Importing it registers the games.

    return rl_environment_loop(game, is_default)


def evaluating(game: str) -> Loop:
    """It counts only the function's own moves."""
    rows: list[int] = []

    def first_legal_move(observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        rows.append(len(observations))
        return action_masks.argmax(axis=1)

    def play() -> int:
        rows.clear()
        town_envs.evaluate(first_legal_move, game, against="random", quiet=True)
        return sum(rows)

    return play


def collecting(game: str, to_a_file: bool = False) -> Loop:
    def play() -> int:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "data.npz") if to_a_file else None
            return len(town_envs.collect("greedy", game, games=300, out=out, quiet=True)["action"])

    return play


def training(game: str, kind: str) -> Loop:
    """Whole short runs under the default settings, without their evaluations."""
    from benchmarks.speed import modules

    town_training.register_policy(kind, getattr(modules, kind.title()))
    config = {"game": game, "policy": {"kind": kind}, "total_timesteps": _TRAINING_STEPS}

    def play() -> int:
        with tempfile.TemporaryDirectory() as folder:
            run = town_training.train(config | {"evaluation": {"games": 0}}, folder, quiet=True)
            return find_checkpoint(run).description.steps

    return play


def stock_training(game: str, threads: int) -> Loop:
    """A network of the plain module's size, with the epochs and batches that `train` gives it."""
    import torch
    from sb3_contrib import MaskablePPO

    from benchmarks.speed.modules import WIDTH

    ours = town_training.new_model({"game": game, "policy": {"kind": "mlp"}})

    def play() -> int:
        torch.set_num_threads(threads)
        model = MaskablePPO(
            "MlpPolicy",
            town_training.make_vec_env(game, ours.n_envs),
            policy_kwargs={"net_arch": {"pi": [WIDTH], "vf": []}},
            **{name: getattr(ours, name) for name in ("n_steps", "batch_size", "n_epochs")},
        )
        return int(model.learn(_TRAINING_STEPS).num_timesteps)

    return play


def _under_way(game: str, count: int, **options: Any) -> tuple[town_envs.batch, Any]:
    games = town_envs.batch(game, count, seed=0, **options)
    step = games.reset()
    for _ in range(_OPENING_MOVES):
        step = games.step(games.sample_actions())
    return games, step
