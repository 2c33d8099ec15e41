"""The registry of agents' names and versions, which turns a name into an agent."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from town_envs.agents import plugins
from town_envs.agents.base import Agent, BatchedAgent
from town_envs.agents.evaluators import (
    CompiledEvaluator,
    Evaluator,
    function_evaluator,
    shipped_checkpoint,
)
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.search import settings
from town_envs.agents.search.agents import MAX_SIMULATIONS, ExpertAgent, SearchAgent
from town_envs.agents.search.best_response import BestResponse
from town_envs.agents.simple import GreedyAgent, RandomAgent
from town_envs.agents.user_agents import ContextAgent, FunctionAgent, ObjectAgent, takes_context
from town_envs.agents.watching import WatchingAgent
from town_envs.checks import InputError, checked_seed, shown, suggestion, whole_number
from town_envs.core.game import Game, Ruleset

if TYPE_CHECKING:
    from town_envs.network.checkpoints import Checkpoint

Name: TypeAlias = str | os.PathLike[str]

# The built-in agents, weakest first, each with its newest version and a description.
_BUILT_IN = {
    "random": (0, "plays any legal move"),
    "greedy": (0, "follows a heuristic"),
    "search": (0, "tries its best moves in many simulated games"),
    "ppo": (1, "a network that learnt by playing"),
    "expert": (2, "a network that also looks ahead"),
}
NEWEST = max(version for version, _ in _BUILT_IN.values())
# For each version of `expert`, its shipped network and its search settings.
_EXPERTS = [
    ("ppo-v0", settings.version_0),
    ("ppo-v1", settings.version_1),
    ("expert-v2", settings.version_2),
]
_RESERVED_NAMES = ("self", "past")
_NAME_PATTERN = re.compile(
    rf"({'|'.join(_BUILT_IN)})(?:-v(\d+))?(?::([^@]*))?(?:@(.+))?", re.DOTALL
)

_registered: dict[str, Callable[[int | None], object]] = {}


class _ParsedName(NamedTuple):
    family: str
    version: int
    budget: str | None
    folder: str | None

    @property
    def versioned(self) -> str:
        return f"{self.family}-v{self.version}"

    def __str__(self) -> str:
        budget = "" if self.budget is None else f":{self.budget}"
        return self.versioned + budget + (f"@{self.folder}" if self.folder else "")


def register_agent(name: str, make: Callable[[int | None], object]) -> None:
    """Give a name to an agent of your own.

    The name then works wherever an agent is named: in Python, in commands, in training configs and
    in balance studies. A command needs `--import MODULE`, where `MODULE` is the module that
    registers the name. Registering a name again replaces the earlier agent.

    Args:
        name: The name. It may contain letters, digits, `_`, `.` and `-`, but may not start with `.`
            or `-`.
        make: A function that takes a seed, which may be `None`, and returns the agent. The agent
            may be a policy function, an object with `act` and `reset`, or a model.

    Raises:
        ValueError: If the name is not valid, if the name is `self`, `past` or the name of a
            built-in agent, or if `make` is not callable.

    Example:
        >>> import town_envs
        >>> def first_legal_move(observations, action_masks):
        ...     return action_masks.argmax(axis=1)
        >>> town_envs.register_agent("first_legal", lambda seed: first_legal_move)
        >>> town_envs.agents.make_agent("first_legal").name
        'first_legal'
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"an agent's name must be letters, digits, _, . and -, not {shown(name)}")
    if _NAME_PATTERN.fullmatch(name) or name in _RESERVED_NAMES:
        raise InputError(f"the name {name} is built in: choose another")
    if not callable(make):
        raise InputError(f"register_agent takes a function of the seed, not {shown(make)}")
    _registered[name] = make


@contextlib.contextmanager
def temporarily_registered(name: str, make: Callable[[int | None], object]) -> Iterator[None]:
    """Register an agent for one `with` block, and then restore the name's earlier meaning."""
    before = {name: _registered[name]} if name in _registered else {}
    register_agent(name, make)
    try:
        yield
    finally:
        del _registered[name]
        _registered.update(before)


def offered() -> dict[str, str]:
    """Return each agent's name, without a version, and a short description, weakest first."""
    built_in = {name: about for name, (_, about) in _BUILT_IN.items()}
    return built_in | dict.fromkeys(_registered, "registered by you")


def versions_of(family: str) -> list[str]:
    return [f"{family}-v{version}" for version in range(_BUILT_IN[family][0] + 1)]


def is_known_name(name: object) -> bool:
    """Return whether this is a built-in or registered name. Names take priority over paths."""
    return isinstance(name, str) and (name in _registered or _parse_name(name) is not None)


def is_built_in(name: str) -> bool:
    return _parse_name(name) is not None


def pinned(name: str, newest: int = NEWEST) -> str:
    """Add a version to a built-in name that has none. Other names are returned unchanged.

    The version is the agent's latest, but not later than `newest`.
    """
    parsed = _parse_name(name, newest)
    return name if parsed is None else str(parsed)


def unpinned(name: str) -> str:
    parsed = _parse_name(name)
    return name if parsed is None else parsed.family + str(parsed).removeprefix(parsed.versioned)


def make_agent(
    name: Name,
    seed: int | None = None,
    *,
    sample: bool = False,
    network: Callable[..., object] | None = None,
) -> BatchedAgent:
    """Make an agent from its name, or from the path of a trained network.

    These names and paths work here, and wherever else an agent is named:

    - `random` plays a uniformly random legal move.
    - `greedy` follows the game's heuristic.
    - `search` plays games to the end with `greedy` to compare its moves. `search:N` plays about N
      games for each decision.
    - `ppo` plays the most likely move of the network that is shipped for the game.
    - `expert` searches with a shipped network. `expert:N` runs about N simulations for each
      decision, and `expert:0` is the network without search.
    - A checkpoint's folder, a run's folder or an `.onnx` file plays the most likely move of that
      network.
    - A `.zip` file of a stock `MaskablePPO("MlpPolicy")` with Tanh or ReLU does the same. The file
      is read without unpickling.
    - `expert@PATH` and `expert:N@PATH` search with the network at that path.
    - A name that was given to `register_agent` makes the registered agent.

    A built-in name without a version means the newest version. To keep the same agent in later
    releases, add the version, as in `ppo-v0` or `expert-v0:50`.

    Args:
        name: The name or the path.
        seed: A non-negative integer that makes the agent's random choices repeatable. With `None`,
            the choices differ on every run.
        sample: Whether a network samples its moves from its policy, instead of playing the most
            likely move.
        network: A function for `expert` to search with, instead of the shipped network. The
            function takes float32 observations `[n, observation size]` and bool action masks
            `[n, number of actions]`. It returns logits `[n, number of actions]` and values `[n]`. A
            value is the reward that the current player can still expect.

    Returns:
        The agent, which has the methods `act`, `act_batch`, `preferences` and `reset`.

    Raises:
        ValueError: If the name is unknown, if the files at the path are damaged or hold no usable
            network, or if `network` is given with a name other than `expert` or `expert:N`.

    Example:
        >>> import town_envs
        >>> env = town_envs.town66_v0.env()
        >>> env.reset(seed=0)
        >>> agent = town_envs.agents.make_agent("greedy", seed=0)
        >>> env.step(agent.act(env))
        >>> agent.name
        'greedy-v0'
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"make_agent takes a name or a path, not {shown(name)}")
    if network is not None and not re.fullmatch(r"expert(-v\d+)?(:[^@]*)?", str(name)):
        raise InputError(f"network can be used with expert or expert:N, not with {shown(name)}")
    if isinstance(name, str) and name in _registered:
        agent = as_agent(_registered[name](checked_seed(seed)), sample=sample)
        agent.name = name
        return agent
    if (parsed := _parse_name(name)) is None:
        return _stored_agent(name, seed, sample)
    family, version, budget, folder = parsed
    if (
        version > _BUILT_IN[family][0]
        or (budget is not None and family not in ("search", "expert"))
        or (folder and family != "expert")
    ):
        raise InputError(f"unknown agent {shown(name)}; {suggestion(name, versions_of(family))}")
    simulations = None
    if budget is not None:
        number = int(budget) if budget.isdecimal() and len(budget) < 20 else budget
        simulations = whole_number("simulations", number, int(family == "search"), MAX_SIMULATIONS)
        parsed = parsed._replace(budget=str(simulations))
    if family in ("random", "greedy"):
        return RandomAgent(seed) if family == "random" else GreedyAgent(seed)
    if family == "search":
        return SearchAgent(simulations, seed)
    if family == "ppo":
        return NetworkAgent(
            CompiledEvaluator(str(parsed), parsed.versioned), sample=sample, seed=seed
        )
    shipped, settings_for = _EXPERTS[version]
    prior: BatchedAgent
    if network is not None:
        parsed = parsed._replace(folder=getattr(network, "__name__", type(network).__name__))
        prior = NetworkAgent(function_evaluator(str(parsed), network), sample=sample, seed=seed)
    elif folder:
        prior = _stored_agent(Path(folder), seed, sample)
        prior.name = str(parsed)
    else:
        prior = NetworkAgent(CompiledEvaluator(str(parsed), shipped), sample=sample, seed=seed)
    return (
        prior
        if simulations == 0
        else ExpertAgent(str(parsed), prior, settings_for, simulations, seed)
    )


def as_agent(source: object, *, sample: bool = False) -> BatchedAgent:
    """Turn a name, a path, a model, an agent object or a policy function into a `BatchedAgent`."""
    if isinstance(source, str | os.PathLike):
        return make_agent(source, sample=sample)
    agent = (
        plugins.model_agent(source, sample=sample)
        if plugins.is_model(source)
        else _wrap_user_agent(source)
    )
    if agent is not source and is_built_in(agent.name):
        # Results must not present a user's agent as a built-in agent.
        agent.name = f"own {agent.name}"
    return agent.sampling() if sample else agent


def _wrap_user_agent(source: object) -> BatchedAgent:
    """Wrap a user's object or function. Only this function distinguishes between their kinds."""
    if isinstance(source, Agent) and not isinstance(source, type):
        if callable(getattr(source, "watch", None)):
            return WatchingAgent(source)
        return source if isinstance(source, BatchedAgent) else ObjectAgent(source)
    if callable(source) and not isinstance(source, type):
        return ContextAgent(source) if takes_context(source) else FunctionAgent(source)
    raise InputError(
        "an agent must be a name, an object with act(env) and reset(seed), or a function "
        f"(observations, action_masks) -> actions; not {shown(source)}"
    )


def as_opponents(given: object, *, sample: bool = False) -> list[BatchedAgent]:
    """Turn None, one opponent or a list of opponents into a list of agents.

    An opponent that appears several times in the list becomes one shared agent.
    """
    sources = given if isinstance(given, list | tuple) else [given] * (given is not None)
    if not sources and given is not None:
        raise InputError("the list has 0 opponents: leave it out, or name one for each other seat")
    distinct = {id(source): source for source in sources}
    agents = {key: as_agent(source, sample=sample) for key, source in distinct.items()}
    return [agents[id(source)] for source in sources]


def opponents_for(
    given: Sequence[BatchedAgent], ruleset: Ruleset, default: str = "greedy"
) -> list[BatchedAgent]:
    """Check the opponents against the game, and return them, or the default if none are given.

    There must be one agent for all the other seats, or one agent for each other seat. A solo game
    has no opponents.
    """
    others = ruleset.num_players - 1
    if given and not others:
        raise InputError(
            f"{ruleset.game.name} is a solo game, played alone: there is no one to play against"
        )
    if len(given) not in (0, 1, others):
        raise InputError(
            f"the list has {len(given)} opponents, but a game for {ruleset.num_players} players "
            f"takes one opponent or a list of {others}, with one for each other seat"
        )
    opponents = list(given) or [make_agent(default)] * bool(others)
    for opponent in opponents:
        opponent.check(ruleset)
    return opponents


def checkpoint_named(name: Name, game: Game | None = None) -> "Checkpoint":
    """Return the checkpoint at a path, or the shipped checkpoint of that name for `game`."""
    from town_envs.network.finding import find_checkpoint

    if is_known_name(name):
        evaluator = make_agent(name).evaluator
        if evaluator is None or evaluator.shipped_name is None:
            raise InputError(f"{name} is not a checkpoint: give a folder, ppo or expert")
        if game is None:
            raise InputError(
                f"{name} has one checkpoint for each game: give an environment or a game id"
            )
        return shipped_checkpoint(evaluator.shipped_name, game)
    if not is_path(name):
        raise InputError(
            f"unknown agent {shown(os.fspath(name))}, and no checkpoint or run folder has that "
            f"path; {suggestion(name, offered())} (to use a name that a module of yours "
            "registers, pass --import MODULE)"
        )
    return find_checkpoint(name)


def _parse_name(name: object, newest: int = NEWEST) -> _ParsedName | None:
    found = isinstance(name, str) and _NAME_PATTERN.fullmatch(name)
    if not found:
        return None
    default = min(_BUILT_IN[found[1]][0], newest)
    return _ParsedName(found[1], int(found[2][:9]) if found[2] else default, found[3], found[4])


def _stored_agent(path: Name, seed: int | None, sample: bool) -> BatchedAgent:
    from town_envs.agents.onnx_files import read_onnx
    from town_envs.agents.search import saved_response
    from town_envs.network.trained import KINDS, TrainedNetwork

    def playing(evaluator: Evaluator) -> BatchedAgent:
        return NetworkAgent(evaluator, sample=sample, seed=seed)

    name, file = os.fspath(path), Path(os.path.expanduser(path))
    if file.is_file() and file.suffix.lower() == ".zip":
        return playing(CompiledEvaluator(name, TrainedNetwork.in_zip(file)))
    if file.is_file() and file.suffix.lower() == ".onnx":
        agent = playing(evaluator := read_onnx(name, file))
        agent.trained_with = getattr(evaluator.forward, "trained_with", None)
        return agent
    if file.is_file() and file.name == saved_response.FILE:
        saved = saved_response.SavedResponse.read(file)
        base = make_agent(saved.base if is_built_in(saved.base) else file.with_name(saved.base))
        target = make_agent(saved.target, sample=saved.target_settings.get("sample") is True)
        now = target.settings(target.trained_on) if target.trained_on else saved.target_settings
        if now.get("weights_sha256") != saved.target_settings.get("weights_sha256"):
            raise InputError(f"{name} searches with {saved.target}, whose weights have changed")
        return BestResponse(name, base, target, saved.candidates, saved.worlds, seed)
    checkpoint = checkpoint_named(path)
    kind = checkpoint.description.policy and checkpoint.description.policy.kind
    if kind in KINDS:
        agent = playing(CompiledEvaluator(name, TrainedNetwork.in_checkpoint(checkpoint)))
    elif kind and (load := plugins.checkpoint_loader(kind)):
        agent = load(name, checkpoint, sample=sample, seed=seed)
    else:
        raise checkpoint.missing_class_error()
    agent.trained_with = checkpoint.description.trained_with
    return agent


def is_path(name: Name) -> bool:
    path = os.path.expanduser(name)
    folder, last = os.path.split(path)
    return os.path.exists(path) or (last == "best" and os.path.isdir(folder))
