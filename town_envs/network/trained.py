"""A network that compiled code can run, together with the game that it was trained on."""

import functools
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.variants import VIEW_OPTIONS, described
from town_envs.games import GAMES
from town_envs.network import mlp, scorer
from town_envs.network.checkpoints import Checkpoint, TrainedOn, sha256
from town_envs.network.features import features_of
from town_envs.network.layers import INPUTS, TRUE_OUTPUTS, Arrays, Network, Work
from town_envs.network.policy_settings import MLP, MOVES, PolicySettings
from town_envs.network.sb3_zip import read_zip, refusal

KINDS = (MOVES, MLP)


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    network: Network
    policy_settings: PolicySettings
    trained_on: TrainedOn | None  # None for a zip file, which does not name its game
    checksum: str

    def __deepcopy__(self, memo: dict[int, Any]) -> "TrainedNetwork":
        return self

    @classmethod
    def of(
        cls,
        arrays: Arrays,
        policy_settings: PolicySettings,
        trained_on: TrainedOn,
        checksum: str = "",
    ) -> "TrainedNetwork":
        """Build the network from torch's `state_dict`, given as NumPy arrays."""
        ruleset = trained_on.ruleset
        if policy_settings.kind == MLP:
            uses_tanh = policy_settings.kwargs.get("activation_fn") != "ReLU"
            shape = trained_on.observation_size, ruleset.action_count
            network = mlp.build(arrays, *shape, uses_tanh=uses_tanh)
        else:
            width = features_of(ruleset.game, policy_settings.features).LAYOUT.size
            widths = [
                width,
                *policy_settings.net_arch,
                scorer.head_count(bool(policy_settings.rival_values)),
            ]
            network = scorer.build(arrays, widths, solo=ruleset.game.is_solo)
        if not np.isfinite(network.weights).all():
            raise InputError("the network's weights are not all finite")
        return cls(
            network, policy_settings, trained_on, checksum or sha256(network.weights.tobytes())
        )

    @classmethod
    def in_checkpoint(cls, checkpoint: Checkpoint) -> "TrainedNetwork":
        policy_settings, weights = checkpoint.description.policy, checkpoint.weights()
        assert policy_settings is not None and policy_settings.kind in KINDS
        try:
            return cls.of(weights, policy_settings, checkpoint.trained_on, checkpoint.checksum())
        except ValueError as error:
            raise checkpoint.misfit(error) from None

    @classmethod
    def in_zip(cls, path: Path) -> "TrainedNetwork":
        arrays, uses_tanh = read_zip(path)
        try:
            last = arrays["action_net.weight"]
            first = arrays.get("mlp_extractor.policy_net.0.weight", last)
            network = mlp.build(arrays, first.shape[1], len(last), uses_tanh=uses_tanh)
        except (LookupError, ValueError) as error:
            raise refusal(path, f"its network is not a plain MlpPolicy ({error})") from None
        return cls(network, PolicySettings(kind=MLP), None, sha256(path.read_bytes()))

    @property
    def shape(self) -> tuple[int, int]:
        """The observation length and the number of actions of an `mlp` network."""
        layers = self.network.layers
        return int(layers[0, INPUTS]), int(layers[self.network.policy_layers - 1, TRUE_OUTPUTS])

    @property
    def ruleset(self) -> Ruleset | None:
        """The game and options that the network was trained on.

        A zip file does not name its game, so the result is the game whose default options match the
        network's shape.
        """
        if self.trained_on is not None:
            return self.trained_on.ruleset
        return ruleset_with_shape(self.shape)

    def check(self, name: str, ruleset: Ruleset) -> None:
        if self.trained_on is not None:
            check_can_play(name, self.policy_settings.kind, self.trained_on, ruleset)
        else:
            check_shape(name, self.shape, ruleset)

    def modules(self, game: Game) -> tuple[Any, Any]:
        """Return the module that runs this network, and the module that computes its inputs."""
        return _modules(game, self.policy_settings.kind, self.policy_settings.features)

    def work(self, ruleset: Ruleset) -> Work:
        """Return the working memory of the calling thread."""
        kept: dict[Any, Work] = vars(_per_thread)
        key = self.network.layers.tobytes(), ruleset.action_count, ruleset.layout.size
        if key not in kept:
            kept[key] = self.modules(ruleset.game)[0].work_for(self.network, ruleset)
        return kept[key]


_per_thread = threading.local()


@functools.cache
def _modules(game: Game, kind: str, features: int) -> tuple[Any, Any]:
    return (mlp, game.observation) if kind == MLP else (scorer, features_of(game, features))


def fits(shape: tuple[Any, ...], ruleset: Ruleset) -> bool:
    """Return whether a network with this `(inputs, actions)` shape can play under these options."""
    return shape in [(size, ruleset.action_count) for size in ruleset.observation_sizes]


def check_shape(name: str, shape: tuple[int, int], ruleset: Ruleset) -> None:
    if not fits(shape, ruleset):
        raise InputError(_wrong_shape(name, shape, ruleset))


def ruleset_with_shape(shape: tuple[Any, ...]) -> Ruleset | None:
    return next((game.ruleset() for game in GAMES if fits(shape, game.ruleset())), None)


def check_can_play(name: str, kind: str | None, trained_on: TrainedOn, ruleset: Ruleset) -> None:
    """Raise an error if a network cannot play a ruleset, and warn if it was trained on other rules.

    A `moves` network can play its game under any options. Other networks need the observation
    length and the number of actions that they were trained with.
    """
    own, size, counts = trained_on
    if ruleset.game != own.game:
        raise InputError(f"{name} was trained on {own.game.id}, not {ruleset.game.id}")
    if kind == MOVES:
        return
    then, now = own.base.option_values(), ruleset.base.option_values()
    changed = {
        key: f"{key}={then[key]}, not {now[key]}"
        for key in then
        if then[key] != now[key] and key != "num_players"
    }
    if own.variants != ruleset.variants:
        before, after = (described(each.option_values().get("variants")) for each in (own, ruleset))
        changed["variants"] = f"variants={before}, not {after}"
    changes = list(changed.values())
    if not fits((size, own.action_count), ruleset):
        fault = _wrong_shape(name, (size, own.action_count), ruleset)
        raise InputError(f"{fault}. It was trained with {'; '.join(changes)}" if changes else fault)
    reads_rules = own.observes_rules and size == own.layout.size
    changes = [] if reads_rules else [changed[key] for key in changed if key not in VIEW_OPTIONS]
    if counts and ruleset.num_players not in counts:
        changes.append(f"num_players={' or '.join(map(str, counts))}, not {ruleset.num_players}")
    if changes:
        warnings.warn(
            f"{name} plays by the rules that it was trained with: {'; '.join(changes)}",
            stacklevel=2,
        )


def _wrong_shape(name: str, shape: tuple[int, int], ruleset: Ruleset) -> str:
    return (
        f"{name} has the wrong shape: it takes {shape[0]} numbers and {shape[1]} actions, and "
        f"this game has {ruleset.layout.size} and {ruleset.action_count}"
    )
