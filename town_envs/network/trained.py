"""A network together with what it was trained on, ready for kernels to call."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from town_envs.core.game import Game, Ruleset
from town_envs.games import GAMES
from town_envs.network import mlp, scorer
from town_envs.network.checkpoints import MLP, MOVES, Checkpoint, Design, sha256
from town_envs.network.features import features_of
from town_envs.network.layers import Arrays, Network, Work
from town_envs.network.stock_zip import read_zip, refusal

KINDS = (MOVES, MLP)


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    design: Design
    ruleset: Ruleset
    checksum: str

    @classmethod
    def of(cls, arrays: Arrays, design: Design, ruleset: Ruleset, checksum: str = "") -> "Trained":
        """From torch's `state_dict`, as arrays."""
        if design.kind == MLP:
            network = mlp.build(arrays, ruleset.layout.size, ruleset.action_count)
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
    def in_zip(cls, path: Path, ruleset: Ruleset | None = None) -> "Trained":
        """A zip names no game, so it is taken to be for any whose sizes are its own."""
        arrays, uses_tanh = read_zip(path)
        try:
            first = arrays.get("mlp_extractor.policy_net.0.weight", arrays["action_net.weight"])
            shape = first.shape[1], len(arrays["action_net.weight"])
            network = mlp.build(arrays, *shape, uses_tanh=uses_tanh)
        except (LookupError, ValueError) as error:
            raise refusal(path, f"its network is not a plain MlpPolicy ({error})") from None
        for rules in [ruleset] if ruleset else [game.ruleset() for game in GAMES]:
            if shape_of(rules) == shape:
                return cls(network, Design(kind=MLP), rules, sha256(path.read_bytes()))
        game = ruleset.game.id if ruleset else "any game under its default options"
        raise ValueError(
            f"{path} has the wrong shape for {game}: it takes {shape[0]} numbers and "
            f"{shape[1]} actions"
        )

    @property
    def modules(self) -> tuple[Any, Any]:
        """The module whose `assess` runs this network, and the game's module that it sees by."""
        return _modules(self.ruleset.game, self.design.kind, self.design.features)

    def work(self, ruleset: Ruleset) -> Work:
        """Working memory for the calling thread."""
        kept, key = vars(_per_thread), (self.network.layers.tobytes(), ruleset.action_count)
        if key not in kept:
            inputs = int(self.network.layers[0, 1])
            kept[key] = self.modules[0].work_for(self.network, ruleset.action_count, inputs)
        work: Work = kept[key]
        return work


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
    then, now = shape_of(trained_on), shape_of(ruleset)
    if kind != MOVES and then != now:
        raise ValueError(
            f"{name} has the wrong shape: it takes {then[0]} numbers and {then[1]} actions, and "
            f"this game has {now[0]} and {now[1]}. It was trained with "
            + "; ".join(changed_options(trained_on, ruleset).values())
        )


def changed_options(trained_on: Ruleset, ruleset: Ruleset) -> dict[str, str]:
    then, now = trained_on.option_values(), ruleset.option_values()
    return {key: f"{key}={then[key]}, not {now[key]}" for key in then if then[key] != now[key]}
