"""A network together with what it was trained on, ready for kernels to call."""

import functools
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from town_envs.core.game import Game, Ruleset
from town_envs.network import mlp, scorer
from town_envs.network.checkpoints import MLP, MOVES, Checkpoint, Design, sha256
from town_envs.network.features import features_of
from town_envs.network.layers import INPUTS, TRUE_OUTPUTS, Arrays, Network, Work
from town_envs.network.stock_zip import read_zip, refusal

KINDS = (MOVES, MLP)


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    design: Design
    ruleset: Ruleset | None  # None for a zip, which names no game
    checksum: str

    @classmethod
    def of(cls, arrays: Arrays, design: Design, ruleset: Ruleset, checksum: str = "") -> "Trained":
        """From torch's `state_dict`, as arrays."""
        if design.kind == MLP:
            uses_tanh = design.kwargs.get("activation_fn") != "ReLU"
            network = mlp.build(arrays, *shape_of(ruleset), uses_tanh=uses_tanh)
        else:
            width = features_of(ruleset.game, design.features).LAYOUT.size
            widths = [width, *design.net_arch, scorer.head_count(design.rival_values)]
            network = scorer.build(arrays, widths, solo=ruleset.game.is_solo)
        return cls(network, design, ruleset, checksum or sha256(network.weights.tobytes()))

    @classmethod
    def in_checkpoint(cls, checkpoint: Checkpoint) -> "Trained":
        design, weights = checkpoint.description.policy, checkpoint.weights()
        if design is None or design.kind not in KINDS:
            raise ValueError(
                f"{checkpoint.folder} has a policy of its user's own, and only "
                f"{' and '.join(KINDS)} networks run in compiled code"
            )
        try:
            return cls.of(weights, design, checkpoint.ruleset, checkpoint.checksum())
        except ValueError as error:
            raise checkpoint.misfit(error) from None

    @classmethod
    def in_zip(cls, path: Path) -> "Trained":
        arrays, uses_tanh = read_zip(path)
        try:
            last = arrays["action_net.weight"]
            first = arrays.get("mlp_extractor.policy_net.0.weight", last)
            network = mlp.build(arrays, first.shape[1], len(last), uses_tanh=uses_tanh)
        except (LookupError, ValueError) as error:
            raise refusal(path, f"its network is not a plain MlpPolicy ({error})") from None
        return cls(network, Design(kind=MLP), None, sha256(path.read_bytes()))

    @property
    def shape(self) -> tuple[int, int]:
        """The sizes of an `mlp`'s observation and action space."""
        layers = self.network.layers
        return int(layers[0, INPUTS]), int(layers[self.network.policy_layers - 1, TRUE_OUTPUTS])

    def check(self, name: str, ruleset: Ruleset) -> None:
        if self.ruleset is not None:
            check_can_play(name, self.design.kind, self.ruleset, ruleset)
        elif self.shape != shape_of(ruleset):
            raise ValueError(_wrong_shape(name, self.shape, ruleset))

    def modules(self, game: Game) -> tuple[Any, Any]:
        """The module whose `assess` runs this network, and the game's module that it sees by."""
        return _modules(game, self.design.kind, self.design.features)

    def work(self, ruleset: Ruleset) -> Work:
        """Working memory for the calling thread."""
        kept: dict[Any, Work] = vars(_per_thread)
        key = self.network.layers.tobytes(), ruleset.action_count
        if key not in kept:
            kept[key] = self.modules(ruleset.game)[0].work_for(self.network, ruleset.action_count)
        return kept[key]


_per_thread = threading.local()


@functools.cache
def _modules(game: Game, kind: str, features: int) -> tuple[Any, Any]:
    return (mlp, game.observation) if kind == MLP else (scorer, features_of(game, features))


def shape_of(ruleset: Ruleset) -> tuple[int, int]:
    return ruleset.layout.size, ruleset.action_count


def check_can_play(name: str, kind: str | None, trained_on: Ruleset, ruleset: Ruleset) -> None:
    """A `moves` network plays under any options; others need the sizes that they know."""
    if ruleset.game != trained_on.game:
        raise ValueError(f"{name} was trained on {trained_on.game.id}, not {ruleset.game.id}")
    if kind == MOVES or ruleset == trained_on:
        return
    then, now = trained_on.option_values(), ruleset.option_values()
    changed = [key for key in then if then[key] != now[key] and key != "num_players"]
    changes = "; ".join(f"{key}={then[key]}, not {now[key]}" for key in changed)
    if shape_of(trained_on) != shape_of(ruleset):
        fault = _wrong_shape(name, shape_of(trained_on), ruleset)
        raise ValueError(f"{fault}. It was trained with {changes}" if changes else fault)
    if changes:
        warnings.warn(
            f"{name} plays by the rules that it was trained with: {changes}", stacklevel=2
        )


def _wrong_shape(name: str, shape: tuple[int, int], ruleset: Ruleset) -> str:
    return (
        f"{name} has the wrong shape: it takes {shape[0]} numbers and {shape[1]} actions, and "
        f"this game has {ruleset.layout.size} and {ruleset.action_count}"
    )
