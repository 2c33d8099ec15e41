"""The config keys that all algorithms share. The manual's page of keys is generated from here."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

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
    checked_variants,
)
from town_training.configs.algorithms import AlgorithmSettings, registered

SELF, PAST = "self", "past"
FORMAT_VERSION = 2  # the current format of a run's config.yaml
_HUGE = 10**15


class ValidationContext(NamedTuple):
    """Facts that affect how a config is checked, but are not in the config file."""

    # Whether the file is the config.yaml in a run's folder. If so, the algorithm, policy and agents
    # that the file names need not be registered or present.
    is_stored: bool = False
    # The kind of the class that the caller passed as `policy=`, which replaces the config's kind.
    policy_kind: str | None = None


def context_of(info: ValidationInfo) -> ValidationContext:
    return info.context or ValidationContext()


class SelfPlaySettings(Settings):
    """The `self_play` section of a config, which chooses the opponents in training games.

    The network that is being trained plays one randomly chosen seat in each game, and an opponent
    is drawn for each other seat. A solo game takes no `self_play` section. With
    `algorithm: search`, the section may have only `player_counts`.

    Attributes:
        opponents: A mapping from each opponent's name to a weight. The chance that an opponent is
            drawn for a seat is proportional to its weight. `self` is the network that is being
            trained, and `past` is a frozen earlier copy of that network. Any other name is an
            agent, such as `greedy` or a checkpoint's folder. If you give this key, your mapping
            replaces the whole default mapping.
        player_counts: The numbers of players to train with, such as `[2, 3, 4]`. Each game draws
            one number from the list, so a number that is listed twice is drawn twice as often. Give
            this key or `options.num_players`, but not both.
        snapshot_every: The number of steps between snapshots. A snapshot is a frozen copy of the
            network, which plays as the opponent `past`.
        snapshots: The number of recent snapshots that are kept. For each rollout, one of these
            snapshots is drawn to play as `past`.
    """

    opponents: dict[str, Annotated[Number, Field(ge=0)]] = Field(
        {SELF: 0.5, PAST: 0.25, "greedy": 0.25}
    )
    player_counts: list[WholeNumber] = Field([])
    snapshot_every: WholeNumber = Field(200_000, ge=1)
    snapshots: WholeNumber = Field(8, ge=1, le=100)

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
    """The `evaluation` section of a config, which says how the network is scored during training.

    The network is evaluated at every checkpoint, on deals that training does not use. The results
    are written to the `eval/` columns of `progress.csv`.

    Attributes:
        every: The number of steps between additional evaluations. If this key is null, the network
            is evaluated only at checkpoints.
        games: The number of evaluation games for each opponent and each number of players. The
            value 0 turns evaluation off.
        sample: Whether the network samples its moves during evaluation. If false, the network plays
            its most likely move.
        against: The names of the agents that the network is evaluated against, one agent at a time.
            The mean return against the last agent in the list is logged as `eval/mean_reward`, and
            decides which checkpoint is the best. A solo game ignores this key.
    """

    every: Annotated[WholeNumber, Field(ge=1)] | None = None
    games: WholeNumber = Field(300, ge=0, le=1_000_000)
    sample: bool = False
    against: list[str] = Field(["random", "greedy"], min_length=1)

    @field_validator("against")
    @classmethod
    def _known_opponents(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if faults := [fault for name in names if (fault := _opponent_fault(name, info))]:
            raise InputError("; ".join(faults))
        return names


class Config(Settings):
    """The top-level keys of a training config.

    Several keys count steps. A step is one decision by the network that is being trained.
    Checkpoints, evaluations and snapshots are made after the first update that reaches each
    multiple of their interval.

    Attributes:
        game: The name of the game to train on: `town66`, `town66_solo`, `town_builders` or a
            registered game.
        options: The game's options, such as `{num_players: 3}`.
        variants: The rule variants to train on. Each new game draws one variant at random. Give a
            list of up to 2,000 variants, each of which is a mapping of game options. You can also
            give the name of a predefined split, optionally with a count, such as `train:10`.
        algorithm: The training algorithm: `ppo`, `search` for expert iteration, or a name that was
            given to `register_algorithm`. The algorithm's own settings go in a section that has the
            algorithm's name.
        seed: The seed of all randomness in the run, including the initial weights and the deals.
        total_timesteps: The number of steps to train for. The last update is always completed, so a
            run may take somewhat more steps.
        num_envs: The maximum number of games that a torch policy plays at the same time. With PPO,
            this key also sets the size of a rollout, which is `num_envs` × `ppo.n_steps` steps.
        checkpoint_every: The number of steps between checkpoints. A checkpoint is also written at
            the end of the run.
        keep_checkpoints: The number of recent checkpoints that are kept. The checkpoint with the
            best evaluation is kept as well.
        start_from: The network whose weights the run starts from, for fine-tuning. Give a
            checkpoint's folder, a run's folder, or `ppo` for the shipped network. The `policy`
            section is then taken from that network, so you can leave the section out.
        optimizer: The optimizer of the built-in algorithms: `adam` or `soap`. SOAP usually needs
            fewer updates than Adam, but takes longer for each, so use SOAP with large minibatches.
        anneal: Whether `ppo.learning_rate`, `ppo.ent_coef` and `search.learning_rate` decrease
            linearly to 0 during the run. If false, these three settings stay constant.
        device: The torch device that trains the network: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
            `auto` chooses CUDA if it is available, and otherwise the CPU.
        threads: The number of CPU threads. If this key is null, compiled code uses one thread for
            each core, and torch uses one thread.
        policy: The section that describes the network.
        self_play: The section that chooses the opponents in training games.
        evaluation: The section that says how the network is scored during training.
    """

    game: GameName
    options: GameOptions = Field({})
    variants: Any = None
    algorithm: str = "ppo"
    seed: WholeNumber = Field(0, ge=0, lt=2**64)
    total_timesteps: WholeNumber = Field(1_000_000, ge=1, le=_HUGE)
    num_envs: WholeNumber = Field(256, ge=1, le=_HUGE)
    checkpoint_every: WholeNumber = Field(250_000, ge=1)
    keep_checkpoints: WholeNumber = Field(3, ge=1)
    start_from: str | None = None
    optimizer: Literal["adam", "soap"] = "adam"
    anneal: bool = True
    device: str = Field("cpu", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    threads: Annotated[WholeNumber, Field(ge=1, le=256)] | None = None
    policy: PolicySettings = PolicySettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    _section: dict[str, Any] = PrivateAttr(default_factory=dict)
    _labels: list[str] | None = PrivateAttr(None)

    @field_validator("variants")
    @classmethod
    def _checked_variants(cls, variants: Any, info: ValidationInfo) -> Any:
        if "game" not in info.data or "options" not in info.data:
            return variants
        return checked_variants(info.data["game"], info.data["options"], variants)

    @field_validator("algorithm")
    @classmethod
    def _is_registered(cls, name: str, info: ValidationInfo) -> str:
        if name not in registered() and not context_of(info).is_stored:
            raise InputError(
                f"algorithm {shown(name)} is not built in, and is not registered; "
                f"{suggestion(name, registered())} (for your own, pass --import MODULE for the "
                "module that calls register_algorithm)"
            )
        return name

    @field_validator("policy", mode="before")
    @classmethod
    def _is_known(cls, policy: Any, info: ValidationInfo) -> Any:
        kind = policy.get("kind", MOVES) if isinstance(policy, Mapping) else MOVES
        is_known = not isinstance(kind, str) or kind in (*BUILT_IN, *OWN_KINDS)
        if not (is_known or context_of(info).is_stored or context_of(info).policy_kind):
            raise MistakeError({"kind": unregistered(kind)})
        return policy

    @field_validator("self_play")
    @classmethod
    def _player_counts_exist(
        cls, self_play: SelfPlaySettings, info: ValidationInfo
    ) -> SelfPlaySettings:
        if "game" not in info.data or "options" not in info.data:
            return self_play
        game = find_game(info.data["game"])
        if game.is_solo and self_play != SelfPlaySettings():
            raise InputError(f"{game.name} has no opponents, so it takes no self_play")
        for count in self_play.player_counts:
            try:
                game.ruleset(
                    **(info.data["options"] | {"num_players": count}),
                    variants=info.data.get("variants"),
                )
            except ValueError as error:
                raise MistakeError({"player_counts": f"player_counts: {error}"}) from None
        return self_play

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        counts, fixed = self.self_play.player_counts, self.options.get("num_players")
        if counts and fixed is not None and set(counts) != {fixed}:
            fault = "give options.num_players or self_play.player_counts, not both"
            raise MistakeError({"options.num_players": fault})
        return self

    @property
    def labels(self) -> list[str]:
        """The log's name for each agent in `evaluation.against`, as the config spelled the name."""
        return self._labels or self.evaluation.against

    def with_labels(self, labels: list[str]) -> Self:
        labelled = self.model_copy()
        labelled._labels = labels
        return labelled

    @property
    def given_section(self) -> dict[str, Any]:
        """The keys and values that the user gave in the algorithm's section."""
        return self._section

    @property
    def section_class(self) -> type[AlgorithmSettings]:
        known = registered().get(self.algorithm)
        return known.section if known else AlgorithmSettings

    @property
    def section(self) -> Any:
        """The algorithm's section, completed with the defaults that suit the rest of the config."""
        kind = self.section_class
        return kind.model_validate(kind.defaults_for(self) | self._section)

    @property
    def section_values(self) -> dict[str, Any]:
        """The algorithm's section as plain values, which works even for an unknown algorithm."""
        is_known = self.algorithm in registered()
        return self.section.model_dump(mode="json") if is_known else self._section

    def with_section_defaults(self, values: Mapping[str, Any]) -> Self:
        config = self.model_copy()
        config._section = {**values, **self._section}
        return config

    def with_defaults_in(self, section: str, values: Mapping[str, Any]) -> Self:
        return self.model_copy(update={section: getattr(self, section).with_defaults(values)})

    def completed(self, policy: PolicySettings | None = None) -> Self:
        """Return a copy with a complete `policy`: the given one, or else the game's defaults."""
        game = find_game(self.game)
        # `symmetries` does not change what the weights mean, so it may differ from the value in
        # `start_from`.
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
        return config

    @property
    def opponents(self) -> dict[str, float]:
        """The opponents in training with their weights. The dict is empty if the run uses none."""
        plays = self.section_class.plays_league and not find_game(self.game).is_solo
        weights = self.self_play.opponents if plays else {}
        return {name: weight for name, weight in weights.items() if weight}

    @property
    def rulesets(self) -> list[Ruleset]:
        """One ruleset for each number of players that the run trains with, in ascending order."""
        ruleset = find_game(self.game).ruleset(**self.options, variants=self.variants)
        counts = sorted(set(self.self_play.player_counts))
        return [ruleset.changed(num_players=count) for count in counts] or [ruleset]

    @property
    def training_rulesets(self) -> list[Ruleset]:
        """The rulesets that new games are drawn from. A player count listed twice appears twice."""
        counts = self.self_play.player_counts
        return [
            self.rulesets[0].changed(num_players=count) for count in sorted(counts)
        ] or self.rulesets

    def resolved(self) -> dict[str, Any]:
        """Return every key with its value, as a config that would repeat this run."""
        values: dict[str, Any] = {"format_version": FORMAT_VERSION, **self.model_dump(mode="json")}
        values["options"] = self.rulesets[0].base.option_values()
        if self.variants is None:
            del values["variants"]
        values["policy"] = self.policy.for_game(self.rulesets[0].game).used()
        if self.self_play.player_counts:
            del values["options"]["num_players"]
        if not self.section_class.plays_league:
            values["self_play"] = {"player_counts": self.self_play.player_counts}
        if self.rulesets[0].game.is_solo:
            del values["self_play"]
        return values | {self.algorithm: self.section_values}


def _opponent_fault(name: str, info: ValidationInfo, *also_known: str) -> str:
    if context_of(info).is_stored:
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


def __getattr__(name: str) -> Any:
    """Find two classes that moved, for zips that a callback saved during a run of release 0.2.0."""
    if (algorithm := {"PpoSettings": "ppo", "SearchSettings": "search"}.get(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return registered()[algorithm].section
