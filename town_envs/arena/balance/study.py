"""The keys of a balance study's file, and the checks that run before any game is played."""

import itertools
import json
import math
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from town_envs.agents import BatchedAgent
from town_envs.arena.balance.measuring import measure_keys
from town_envs.checks import InputError, shown, suggestion
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_envs.settings import (
    GameName,
    GameOptions,
    MistakeError,
    Settings,
    WholeNumber,
    checked_options,
)

Resolver: TypeAlias = Callable[[str, Ruleset], BatchedAgent]

MAX_GAMES = 100_000
MAX_VARIANTS = 50
MAX_SCREENED = 1000
LONGEST_NAME = 100
_LONGEST_SPELT = 30


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


_Counts = Annotated[list[WholeNumber], BeforeValidator(_as_list)]
_Values = Annotated[list[Any], BeforeValidator(_as_list)]
_Changes = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]


class Study(Settings):
    """The keys of a balance study's file.

    Attributes:
        title: The heading of the report.
        question: The first paragraph of the report.
        game: The name of a multiplayer game. A game of your own needs `--import`.
        options: The game's options that all the variants share.
        players: The number of players, or a list of several numbers. Without a value, the game's
            default number is used.
        players_of: For each variant that should be played with only some numbers of players, the
            variant's name and those numbers.
        shortlist: The number of variants to keep, from 1 to 50. The study drops the least fair
            variants in rounds, until this number remains. Without a value, all the variants are
            kept.
        vary: A list of values for each of some options. Every combination of the values becomes a
            further variant. A study may have at most 50 variants in all, or 1,000 if it has a
            `shortlist`.
        variants: The name of each variant, with the options that the variant changes.
        baseline: The variant that the other variants are compared with. Without a value, the first
            variant is the baseline.
        compare_with: For each variant that should not be compared with the baseline, the variant's
            name and the name of the variant to compare it with.
        agent: The agent that plays every seat.
        skill_against: The agent that plays all the other seats when the study measures how much
            skill matters.
        games: The number of games for each variant and each number of players, up to 100,000.
        skill_games: The number of further games that measure how much skill matters. It is rounded
            up to a multiple of the number of players, and 0 turns the measurement off. Without a
            value, it is a quarter of `games`.
        seed: The seed that determines the deals and the agents' random choices.
        charts: The measures that the report shows directly after its findings, named as the files
            in `plots/` are. Without a value, the report shows the win shares of the seats and, in
            Town Builders, of the characters.
    """

    # Validation takes a `Resolver` as its context. Each validator sees only the valid keys that
    # are declared above its own key, so the order of the fields matters.
    title: str = ""
    question: str = ""
    game: GameName
    options: GameOptions = Field({})
    players: _Counts = Field([], validate_default=True)
    players_of: dict[str, _Counts] = Field({})
    shortlist: WholeNumber | None = Field(None, ge=1, le=MAX_VARIANTS)
    vary: dict[str, _Values] = Field({})
    variants: dict[str, _Changes] = Field({}, validate_default=True)
    baseline: str | None = None
    compare_with: dict[str, str] = Field({})
    agent: str = "search"
    skill_against: str = "greedy"
    games: WholeNumber = Field(2000, ge=1, le=MAX_GAMES)
    skill_games: WholeNumber | None = Field(None, ge=0, le=MAX_GAMES)
    seed: WholeNumber = Field(0, ge=0)
    charts: Annotated[list[str], BeforeValidator(_as_list)] = Field([])

    def rulesets(self) -> dict[tuple[int, str], Ruleset]:
        """Return the ruleset for each pair of a number of players and a variant's name."""
        return _rulesets(dict(self))

    def named_variants(self) -> list[str]:
        """Return the variants that the file names, without the variants that `vary` adds."""
        combinations = _combinations(self.vary)
        return [name for name in self.variants if name not in combinations]

    def reference_of(self, variant: str) -> str | None:
        """Find the variant that a given variant is compared with.

        Args:
            variant: The variant's name.

        Returns:
            The name of the other variant, or `None` if `variant` is the baseline.
        """
        baseline = next(iter(self.variants)) if self.baseline is None else self.baseline
        reference = self.compare_with.get(variant, baseline)
        return None if reference == variant else reference

    def skill_deals(self, seats: int) -> int:
        """Count the deals that measure skill. Each deal is played once from every seat.

        Args:
            seats: The number of players.

        Returns:
            The number of deals.
        """
        games = -(-self.games // 4) if self.skill_games is None else self.skill_games
        return -(-games // seats)

    @field_validator("game")
    @classmethod
    def _has_seats(cls, name: str) -> str:
        if find_game(name).is_solo:
            raise InputError(f"a study needs a game for several players, and {name} is a solo game")
        return name

    @field_validator("players")
    @classmethod
    def _fit_the_game(cls, counts: list[int], info: ValidationInfo) -> list[int]:
        if "game" not in info.data:
            return counts
        game, options = find_game(info.data["game"]), info.data.get("options", {})
        if counts and "num_players" in options:
            raise InputError("give either players or options.num_players, not both")
        for count in counts:
            game.ruleset(**options, num_players=count)
        return list(dict.fromkeys(counts)) or [game.ruleset(**options).num_players]

    @field_validator("vary")
    @classmethod
    def _all_combine(cls, vary: dict[str, list[Any]], info: ValidationInfo) -> dict[str, list[Any]]:
        if empty := {
            (option,): f"vary: {option} has no value" for option in vary if not vary[option]
        }:
            raise MistakeError(empty)
        if (count := math.prod(map(len, vary.values()))) > MAX_SCREENED:
            raise InputError(f"vary makes {count:,} combinations; the most is {MAX_SCREENED:,}")
        wrong: dict[Any, str] = {}
        for name, changes in _combinations(vary).items():
            try:
                _checked_changes(name, changes, info.data)
            except MistakeError as error:
                wrong |= {path: f"vary: {message}" for path, message in error.messages.items()}
        if wrong:
            raise MistakeError(wrong)
        return vary

    @field_validator("variants")
    @classmethod
    def _can_be_played(cls, variants: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Check the named variants, and append the combinations that `vary` makes."""
        wrong: dict[Any, str] = {}
        checked = {}
        for name, changes in variants.items():
            if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
                wrong[name,] = (
                    f"a variant's name must be one line of 1 to {LONGEST_NAME} characters"
                )
            try:
                checked[name] = _checked_changes(name, changes, info.data)
            except MistakeError as error:
                for path, message in error.messages.items():
                    wrong[name, *path] = f"variant {shown(name)}: {message}"
        for name, changes in _combinations(info.data.get("vary", {})).items():
            if name in variants:
                wrong[name,] = f"vary makes a variant called {shown(name)} too"
            checked[name] = _checked_changes(name, changes, info.data)
        if wrong:
            raise MistakeError(wrong)
        most = MAX_SCREENED if info.data.get("shortlist", True) else MAX_VARIANTS
        if "vary" in info.data and not 1 <= len(checked) <= most:
            raise InputError(
                f"variants and vary together must have 1 to {MAX_VARIANTS} entries, or up to "
                f"{MAX_SCREENED:,} with a shortlist, not {len(checked):,}"
            )
        return checked

    @field_validator("baseline")
    @classmethod
    def _is_a_variant(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and (message := _unknown_variant(name, info.data.get("variants"))):
            raise InputError(message)
        return name

    @field_validator("compare_with")
    @classmethod
    def _are_variants(cls, pairs: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        known = info.data.get("variants")
        wrong = {
            (name,): f"compare_with: {message}"
            for name, other in pairs.items()
            if (message := _unknown_variant(name, known) or _unknown_variant(other, known))
        }
        if wrong:
            raise MistakeError(wrong)
        return pairs

    @field_validator("agent", "skill_against")
    @classmethod
    def _can_play(cls, name: str, info: ValidationInfo) -> str:
        if info.context is not None and "game" in info.data:
            rulesets = list(_rulesets(info.data).values())
            for ruleset in rulesets or [find_game(info.data["game"]).ruleset()]:
                info.context(name, ruleset).check(ruleset)
        return name

    @field_validator("charts")
    @classmethod
    def _are_measures(cls, keys: list[str], info: ValidationInfo) -> list[str]:
        if keys and info.context is not None and "game" in info.data:
            known = measure_keys(find_game(info.data["game"]).ruleset())
            for key in keys:
                if key not in known:
                    raise InputError(f"no measure is called {shown(key)}; {suggestion(key, known)}")
        return list(dict.fromkeys(keys))

    @model_validator(mode="after")
    def _leaves_matchups_to_play(self) -> Self:
        wrong = {
            ("players_of", name): f"players_of: {message}"
            for name in self.players_of
            if (message := _unknown_variant(name, self.variants))
        }
        if wrong:
            raise MistakeError(wrong)
        if not any(_counts_of(name, dict(self)) for name in self.variants):
            raise MistakeError({"players_of": "players_of leaves no variant for these players"})
        return self


def _counts_of(variant: str, study: Mapping[str, Any]) -> list[int]:
    counts: list[int] = study.get("players", [])
    return [count for count in counts if count in study.get("players_of", {}).get(variant, counts)]


def _combinations(vary: Mapping[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """Return every combination of the values in `vary`, by name.

    A name lists the combination's values. If an option has long values, the name gives the value's
    position in the list instead.
    """
    choices = []
    for option, values in vary.items():
        spelt = [json.dumps(value, default=str).replace('"', "") for value in values]
        if any(len(text) > _LONGEST_SPELT or "{" in text for text in spelt):
            spelt = [f"#{place}" for place in range(1, len(values) + 1)]
        choices.append(
            {f"{option} {text}": value for text, value in zip(spelt, values, strict=True)}
        )
    return {
        ", ".join(words): {
            option: choice[word] for option, choice, word in zip(vary, choices, words, strict=True)
        }
        for words in itertools.product(*choices)
        if words
    }


def _rulesets(study: Mapping[str, Any]) -> dict[tuple[int, str], Ruleset]:
    game, shared = find_game(study["game"]), study.get("options", {})
    return {
        (count, name): game.ruleset(**shared | changes | {"num_players": count})
        for count in study.get("players", [])
        for name, changes in study.get("variants", {}).items()
        if count in _counts_of(name, study)
    }


def _checked_changes(
    variant: str, changes: dict[str, Any], study: Mapping[str, Any]
) -> dict[str, Any]:
    if "num_players" in changes:
        raise MistakeError({"num_players": "list player counts under players, not in a variant"})
    if "game" not in study:
        return changes
    for seats in [{"num_players": count} for count in _counts_of(variant, study)] or [{}]:
        checked = checked_options(study["game"], study.get("options", {}) | changes | seats)
    return {name: checked[name] for name in changes}


def _unknown_variant(name: str, known: Collection[str] | None) -> str:
    """Return an error message if no variant has this name, and otherwise an empty string.

    `known` is None if the variants themselves are invalid, and the name is then not checked.
    """
    if known is None or name in known:
        return ""
    return f"no variant is called {shown(name)}; {suggestion(name, known)}"
