"""Every key of a training config. `docs/training.md` shows the descriptions given here."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from town_envs.agents.plugins import OWN_KINDS
from town_envs.agents.registry import is_known_name, is_path, make_agent, offered
from town_envs.checks import InputError, shown, suggestion
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_envs.network.checkpoints import unregistered
from town_envs.network.policy_settings import BUILT_IN, MOVES, PolicySettings
from town_envs.settings import (
    GameName,
    GameOptions,
    MistakeError,
    Number,
    Settings,
    WholeNumber,
    find_config,
    read_settings,
)
from town_training.configs.ppo_defaults import ppo_defaults

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

SELF, PAST = "self", "past"
_HUGE = 10**15


class Reading(NamedTuple):
    """The names in a config that need not be known here."""

    any_kind: bool = False
    any_player: bool = False


def _reading(info: ValidationInfo) -> Reading:
    return info.context or Reading()


class PpoSettings(Settings):
    """The keys keep their Stable-Baselines3 names and meanings."""

    learning_rate: Number = Field(3e-3, gt=0, le=1, description="at the start; see `anneal`")
    n_steps: WholeNumber = Field(
        16, ge=1, le=100_000, description="a rollout is `num_envs` × `n_steps` moves"
    )
    batch_size: WholeNumber = Field(256, ge=2, description="moves in a minibatch")
    n_epochs: WholeNumber = Field(1, ge=1, le=1000, description="passes over each rollout")
    gamma: Number = Field(1.0, ge=0, le=1, description="the discount; games are short and finite")
    gae_lambda: Number = Field(0.8, ge=0, le=1, description="lower trusts the critic more")
    clip_range: Number = Field(0.2, gt=0, description="how far a probability may move")
    clip_range_vf: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="the same for values"
    )
    normalize_advantage: bool = Field(True, description="in each minibatch")
    ent_coef: Number = Field(0.05, ge=0, description="the entropy bonus at the start; see `anneal`")
    vf_coef: Number = Field(0.1, ge=0, description="the weight of the value loss")
    max_grad_norm: Number = Field(1.0, gt=0, description="gradients are clipped to this norm")
    target_kl: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="ends an update early"
    )

    @field_validator("learning_rate", "clip_range", "clip_range_vf", "ent_coef", mode="before")
    @classmethod
    def _is_no_schedule(cls, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("lin_"):
            raise InputError(
                f"write {value.removeprefix('lin_')}; the key anneal, which is on by default, "
                "lowers learning_rate and ent_coef linearly"
            )
        return value


class SelfPlaySettings(Settings):
    opponents: dict[str, Annotated[Number, Field(ge=0)]] = Field(
        {SELF: 0.5, PAST: 0.25, "greedy": 0.25},
        description="weights for `self`, `past` (frozen snapshots) and any other players; "
        "any that you give replace all the default ones",
    )
    player_counts: list[WholeNumber] = Field(
        [], description="table sizes to mix, in place of `options.num_players`"
    )
    snapshot_every: WholeNumber = Field(200_000, ge=1, description="steps between snapshots")
    snapshots: WholeNumber = Field(8, ge=1, le=100, description="how many recent ones are kept")

    @field_validator("opponents")
    @classmethod
    def _known_opponents(cls, weights: dict[str, float], info: ValidationInfo) -> dict[str, float]:
        wrong: dict[Any, str] = {
            (name,): fault
            for name in weights
            if name not in (SELF, PAST) and (fault := _opponent_fault(name, info, SELF, PAST))
        }
        if wrong:
            raise MistakeError(wrong)
        if not any(weights.values()):
            raise InputError("opponents needs at least one weight above 0")
        return weights


class EvaluationSettings(Settings):
    every: Annotated[WholeNumber, Field(ge=1)] | None = Field(
        None, description="steps between evaluations, besides the one at each checkpoint"
    )
    games: WholeNumber = Field(
        300, ge=0, le=1_000_000, description="for each opponent and table size; 0 for none"
    )
    sample: bool = Field(False, description="evaluate sampled moves, not the likeliest")
    against: list[str] = Field(
        ["random", "greedy"],
        min_length=1,
        description="any players; the last decides which checkpoint is best",
    )

    @field_validator("against")
    @classmethod
    def _known_opponents(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if faults := [fault for name in names if (fault := _opponent_fault(name, info))]:
            raise InputError("; ".join(faults))
        return names


class SearchSettings(Settings):
    simulations: WholeNumber = Field(32, ge=2, le=100_000, description="for each move")
    games: WholeNumber = Field(64, ge=1, le=100_000, description="played between updates")
    buffer: WholeNumber = Field(1024, ge=1, description="how many recent games are learnt from")
    reuse: Number = Field(4.0, gt=0, le=1000, description="moves learnt from, for each one played")
    batch_size: WholeNumber = Field(512, ge=1, le=100_000, description="moves in a minibatch")
    learning_rate: Number = Field(3e-4, gt=0, le=1, description="at the start; see `anneal`")
    td_lambda: Number = Field(0.9, ge=0, le=1, description="lower trusts the network's values more")
    vf_coef: Number = Field(1.0, ge=0, description="the weight of the value loss")
    ent_coef: Number = Field(0.2, ge=0, description="the entropy bonus, among the moves tried")
    epsilon: Number = Field(0.0, ge=0, le=1, description="the share of moves that explore")
    gate_games: WholeNumber = Field(
        2000,
        ge=0,
        le=1_000_000,
        description="in which a new network must beat the last; 0: no gate",
    )


class Config(Settings):
    game: GameName = Field(description="`town66`, `town66_solo` or `town_builders`")
    options: GameOptions = Field({}, description="the game's options")
    algorithm: Literal["ppo", "search"] = Field(
        "ppo", description="`ppo`, or `search` for expert iteration"
    )
    seed: WholeNumber = Field(0, ge=0, lt=2**64, description="fixes the whole run")
    total_timesteps: WholeNumber = Field(
        1_000_000, ge=1, le=_HUGE, description="the learner's moves, rounded up to whole rollouts"
    )
    num_envs: WholeNumber = Field(
        256,
        ge=1,
        le=_HUGE,
        description="see `ppo.n_steps`; a torch policy plays at most so many games at once",
    )
    checkpoint_every: WholeNumber = Field(250_000, ge=1, description="steps between checkpoints")
    keep_checkpoints: WholeNumber = Field(
        3, ge=1, description="how many recent ones are kept, besides the best"
    )
    start_from: str | None = Field(
        None, description="a checkpoint, a run folder or `ppo` to fine-tune; it sets `policy`"
    )
    optimizer: Literal["adam", "soap"] = Field(
        "adam", description="`adam`, or `soap`, which takes fewer but dearer steps"
    )
    anneal: bool = Field(True, description="lower `learning_rate` and `ppo.ent_coef` linearly to 0")
    device: str = Field(
        "cpu", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$", description="`cpu`, `cuda`, `mps` or `auto`"
    )
    threads: Annotated[WholeNumber, Field(ge=1, le=256)] | None = Field(
        None, description="by default one for each core in compiled code, and one for torch"
    )
    policy: PolicySettings = PolicySettings()
    ppo: PpoSettings = PpoSettings()
    search: SearchSettings = SearchSettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @field_validator("policy", mode="before")
    @classmethod
    def _is_known(cls, policy: Any, info: ValidationInfo) -> Any:
        kind = policy.get("kind", MOVES) if isinstance(policy, Mapping) else MOVES
        is_known = not isinstance(kind, str) or kind in (*BUILT_IN, *OWN_KINDS)
        if not is_known and not _reading(info).any_kind:
            raise MistakeError({"kind": unregistered(kind)})
        return policy

    @field_validator("ppo")
    @classmethod
    def _minibatch_fits(cls, ppo: PpoSettings, info: ValidationInfo) -> PpoSettings:
        rollout = ppo.n_steps * info.data.get("num_envs", ppo.batch_size)
        if "batch_size" in ppo.model_fields_set and ppo.batch_size > rollout:
            fault = (
                f"batch_size {ppo.batch_size} is more than num_envs × n_steps, which is {rollout}"
            )
            raise MistakeError({"batch_size": fault})
        return ppo

    @field_validator("self_play")
    @classmethod
    def _tables_exist(cls, self_play: SelfPlaySettings, info: ValidationInfo) -> SelfPlaySettings:
        if "game" not in info.data or "options" not in info.data:
            return self_play
        game = find_game(info.data["game"])
        if game.is_solo and self_play != SelfPlaySettings():
            raise InputError(f"{game.name} has no opponents, so it takes no self_play")
        for count in self_play.player_counts:
            try:
                game.ruleset(**(info.data["options"] | {"num_players": count}))
            except ValueError as error:
                raise MistakeError({"player_counts": f"player_counts: {error}"}) from None
        return self_play

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        counts, fixed = self.self_play.player_counts, self.options.get("num_players")
        if counts and fixed is not None and set(counts) != {fixed}:
            fault = "give options.num_players or self_play.player_counts, not both"
            raise MistakeError({"options.num_players": fault})
        if self.algorithm == "search":
            self._check_for_search()
        elif self.search != SearchSettings():
            raise MistakeError({"search": "search is read only with algorithm: search"})
        if self.policy.symmetries and self.ppo.target_kl:
            fault = "with policy.symmetries, a network's asymmetry would pass target_kl at once"
            raise MistakeError({"ppo.target_kl": f"{fault}: leave out one of them"})
        if self.rollout_size < 2:
            raise MistakeError({"num_envs": "num_envs × ppo.n_steps must be at least 2"})
        if self.ppo.normalize_advantage and self.rollout_size % self.ppo.batch_size == 1:
            fault = "num_envs × ppo.n_steps leaves a last minibatch of one move: change either"
            raise MistakeError({"num_envs": fault})
        return self

    def _check_for_search(self) -> None:
        if self.policy.symmetries:
            raise MistakeError({"policy.symmetries": "policy.symmetries is for algorithm: ppo"})
        if self.ppo != PpoSettings():
            raise MistakeError({"ppo": "algorithm: search reads the section search, not ppo"})
        if self.self_play != SelfPlaySettings(player_counts=self.self_play.player_counts):
            fault = "algorithm: search plays only itself: of self_play it reads player_counts alone"
            raise MistakeError({"self_play": fault})

    def with_defaults_in(self, section: str, values: Mapping[str, Any]) -> Self:
        return self.model_copy(update={section: getattr(self, section).with_defaults(values)})

    def settled(self, policy: PolicySettings | None = None) -> Self:
        """With the defaults that depend on the game and policy. `policy` is `start_from`'s."""
        game = find_game(self.game)
        # `symmetries` changes no weight's meaning, so it may differ from `start_from`'s.
        given = [item for item in self.policy.used().items() if item[0] != "symmetries"]
        if policy and "symmetries" in self.policy.model_fields_set:
            policy = policy.model_copy(update={"symmetries": self.policy.symmetries})
        differs = policy and any(
            value not in (None, policy.used().get(key)) for key, value in given
        )
        if policy and differs and "policy" in self.model_fields_set:
            raise InputError(
                f"start_from has the policy {policy.used()}: leave policy out, or make it match"
            )
        config = self.model_copy(update={"policy": policy or self.policy.for_game(game)})
        if config.policy.symmetries and not game.has_module("symmetry"):
            raise InputError(f"{game.name} has no symmetry.py, so policy.symmetries can do nothing")
        suited = ppo_defaults(config.policy.kind, game.is_solo) if self.algorithm == "ppo" else {}
        return config.with_defaults_in("ppo", suited)

    @property
    def rollout_size(self) -> int:
        return self.num_envs * self.ppo.n_steps

    @property
    def trained_with(self) -> list[str]:
        has_opponents = self.algorithm == "ppo" and not find_game(self.game).is_solo
        names = [
            name for name, weight in self.self_play.opponents.items() if weight and has_opponents
        ]
        return [*names, self.start_from] if self.start_from else names

    @property
    def tables(self) -> list[Ruleset]:
        """The game at each table size that is trained on, smallest first."""
        ruleset = find_game(self.game).ruleset(**self.options)
        counts = sorted(set(self.self_play.player_counts))
        return [ruleset.changed(num_players=count) for count in counts] or [ruleset]

    @property
    def deals(self) -> list[Ruleset]:
        """The tables that new games draw from. A size that is listed twice comes twice as often."""
        counts = self.self_play.player_counts
        return [
            self.tables[0].changed(num_players=count) for count in sorted(counts)
        ] or self.tables

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, as a config that gives the same run."""
        values = self.model_dump(mode="json")
        values["options"] = self.tables[0].option_values()
        values["ppo"]["batch_size"] = min(self.ppo.batch_size, self.rollout_size)
        values["policy"] = self.policy.for_game(self.tables[0].game).used()
        if self.self_play.player_counts:
            del values["options"]["num_players"]
        if self.algorithm == "search":
            values["self_play"] = {"player_counts": self.self_play.player_counts}
        del values["ppo" if self.algorithm == "search" else "search"]
        if self.tables[0].game.is_solo:
            del values["self_play"]
        return values


def read_config(
    source: ConfigSource, overrides: Sequence[str] = (), reading: Reading | None = None
) -> tuple[Config, str]:
    """The config, and a name for its run."""
    if isinstance(source, Mapping):
        config = read_settings(source, Config, overrides, context=reading)
        return config, config.game
    path = find_config(Path(source))
    return read_settings(path, Config, overrides, context=reading), path.stem


def _opponent_fault(name: str, info: ValidationInfo, *also_known: str) -> str:
    if _reading(info).any_player:
        return ""
    if not is_known_name(name) and not is_path(name):
        return (
            f"unknown opponent {shown(name)}; {suggestion(name, [*also_known, *offered()])} "
            "(a name of your own needs --import MODULE)"
        )
    try:
        make_agent(name)
    except ValueError as error:
        return str(error)
    return ""
