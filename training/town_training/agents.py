"""Agents by name: the ladder, the shipped checkpoints, and checkpoint folders."""

import os
import re
from typing import TYPE_CHECKING, Any

from town_envs.agents import LADDER, BatchedAgent, is_ladder_name, make_agent
from town_envs.core.checks import shown, suggestion
from town_envs.core.game import Game, Ruleset
from town_envs.games import find_game
from town_envs.shipped import shipped_folder
from town_training import require_training

if TYPE_CHECKING:
    from town_training.runs.checkpoints import Checkpoint

SHIPPED = ("ppo", "expert")

Name = str | os.PathLike[str]


def load_agent(
    name: Name,
    env: Any = None,
    seed: int | None = None,
    *,
    sample: bool = False,
    policy: type | None = None,
    **options: Any,
) -> BatchedAgent:
    """The agent called `name`, for an environment, a batch, or a game id and its options.

    A checkpoint needs no `env`. It plays its most likely legal move unless told to `sample`;
    `policy` is the class that was given to `train`, if there was one.
    """
    if env is not None:
        ruleset = ruleset_in(env)
    elif _is_built_in(name):
        raise ValueError(f"{name} plays several games: give an environment or a game id")
    else:
        ruleset = checkpoint_named(name).ruleset
    return agent_for(name, ruleset.changed(**options), seed, sample=sample, policy=policy)


def ruleset_in(env: Any) -> Ruleset:
    """The game and options of a game id, or of any kind of environment of ours, wrapped or not."""
    if isinstance(env, str):
        return find_game(env).ruleset()
    bare = getattr(env, "unwrapped", env)
    if members := getattr(bare, "envs", None):  # a vector of single environments
        return ruleset_in(members[0])
    if hasattr(bare, "states"):
        ruleset: Ruleset = bare.states.ruleset
    elif hasattr(bare, "remotes"):  # the same, in worker processes
        ruleset = bare.get_attr("ruleset")[0]
    else:
        raise ValueError(f"expected a game id or one of our environments, not {shown(env)}")
    return ruleset


def agent_for(
    name: Name,
    ruleset: Ruleset,
    seed: int | None = None,
    *,
    sample: bool = False,
    policy: Any = None,
) -> BatchedAgent:
    if isinstance(name, str) and is_ladder_name(name):
        return make_agent(name, seed)
    checkpoint = checkpoint_named(name, ruleset.game)
    require_training(f"the agent {name}")
    from town_training.expert import Expert
    from town_training.learning.models import load_policy
    from town_training.players import NetworkAgent

    shipped, network = _shipped_name(name), load_policy(checkpoint, policy)
    title = f"{shipped}-v0" if shipped else os.fspath(name)
    agent = NetworkAgent(title, network, checkpoint.ruleset, sample=sample, seed=seed)
    agent.check(ruleset)
    return Expert(agent, seed) if shipped == "expert" else agent


def trained_on(name: Name) -> Ruleset | None:
    """The game and options of a checkpoint or run folder; None for any other agent's name."""
    return checkpoint_named(name).ruleset if _is_path(name) and not _is_built_in(name) else None


def checkpoint_named(name: Name, game: Game | None = None) -> "Checkpoint":
    """The checkpoint at a path, or the one shipped for `game`."""
    from town_training.runs.folders import find_checkpoint

    if _shipped_name(name):
        if game is None:
            raise ValueError(
                f"{name} is one checkpoint for each game: give an environment or a game id"
            )
        folder = shipped_folder("checkpoints") / game.id
        if not folder.exists():
            raise ValueError(f"no {name} checkpoint is shipped for {game.id}")
        return find_checkpoint(folder)
    if not _is_path(name):
        raise ValueError(
            f"unknown agent {shown(os.fspath(name))}, and no checkpoint or run folder has that "
            f"path; {suggestion(name, (*LADDER, *SHIPPED))}"
        )
    return find_checkpoint(name)


def _is_built_in(name: Name) -> bool:
    return isinstance(name, str) and (is_ladder_name(name) or _shipped_name(name) is not None)


def _shipped_name(name: Name) -> str | None:
    found = isinstance(name, str) and re.fullmatch(f"({'|'.join(SHIPPED)})(-v0)?", name)
    return found[1] if found else None


def _is_path(name: Name) -> bool:
    path = os.path.expanduser(name)
    folder, last = os.path.split(path)
    return os.path.exists(path) or (last == "best" and os.path.isdir(folder))
