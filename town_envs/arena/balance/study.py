"""A study's file: its keys, and the checks that are made before any game is played."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from town_envs.agents import BatchedAgent
from town_envs.core.checks import shown, suggestion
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

MOST_GAMES = 100_000
MOST_VARIANTS = 50
LONGEST_NAME = 100

_Counts = Annotated[
    list[WholeNumber], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]
_Changes = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]


class Study(Settings):
    """Validated with a `Resolver` as context. Each check sees the sound keys above its own."""

    title: str = ""
    question: str = ""
    game: GameName
    options: GameOptions = Field({})
    players: _Counts = Field([], validate_default=True)
    variants: dict[str, _Changes]
    baseline: str | None = None
    compare_with: dict[str, str] = Field({})
    agent: str = "search"
    skill_against: str = "greedy"
    games: WholeNumber = Field(2000, ge=1, le=MOST_GAMES)
    skill_games: WholeNumber | None = Field(None, ge=0, le=MOST_GAMES)
    seed: WholeNumber = Field(0, ge=0)

    def rulesets(self) -> dict[tuple[int, str], Ruleset]:
        """By player count and variant."""
        return _rulesets(dict(self))

    def reference_of(self, variant: str) -> str | None:
        """The variant from which this one's differences are taken; None for the baseline."""
        baseline = next(iter(self.variants)) if self.baseline is None else self.baseline
        reference = self.compare_with.get(variant, baseline)
        return None if reference == variant else reference

    def skill_deals(self, seats: int) -> int:
        """Each is played once from every seat."""
        games = -(-self.games // 4) if self.skill_games is None else self.skill_games
        return -(-games // seats)

    @field_validator("game")
    @classmethod
    def _has_seats(cls, name: str) -> str:
        if find_game(name).is_solo:
            raise ValueError(f"a study needs a game for several players, and {name} is for one")
        return name

    @field_validator("players")
    @classmethod
    def _fit_the_game(cls, counts: list[int], info: ValidationInfo) -> list[int]:
        if "game" not in info.data:
            return counts
        game, options = find_game(info.data["game"]), info.data.get("options", {})
        if counts and "num_players" in options:
            raise ValueError("give either players or options.num_players, not both")
        for count in counts:
            game.ruleset(**options, num_players=count)
        return list(dict.fromkeys(counts)) or [game.ruleset(**options).num_players]

    @field_validator("variants")
    @classmethod
    def _can_be_played(cls, variants: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if not 1 <= len(variants) <= MOST_VARIANTS:
            raise ValueError(f"variants must have 1 to {MOST_VARIANTS} entries")
        wrong: dict[Any, str] = {}
        checked = {}
        for name, changes in variants.items():
            if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
                wrong[name,] = (
                    f"a variant's name must be one line of 1 to {LONGEST_NAME} characters"
                )
            try:
                checked[name] = _checked_changes(changes, info.data)
            except MistakeError as error:
                for path, message in error.messages.items():
                    wrong[name, *path] = f"variant {shown(name)}: {message}"
        if wrong:
            raise MistakeError(wrong)
        return checked

    @field_validator("baseline")
    @classmethod
    def _is_a_variant(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and (message := _unknown_variant(name, info)):
            raise ValueError(message)
        return name

    @field_validator("compare_with")
    @classmethod
    def _are_variants(cls, pairs: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        wrong = {
            (name,): f"compare_with: {message}"
            for name, other in pairs.items()
            if (message := _unknown_variant(name, info) or _unknown_variant(other, info))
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


def _rulesets(study: Mapping[str, Any]) -> dict[tuple[int, str], Ruleset]:
    game, shared = find_game(study["game"]), study.get("options", {})
    return {
        (count, name): game.ruleset(**shared | changes | {"num_players": count})
        for count in study.get("players", [])
        for name, changes in study.get("variants", {}).items()
    }


def _checked_changes(changes: dict[str, Any], study: Mapping[str, Any]) -> dict[str, Any]:
    if "num_players" in changes:
        raise MistakeError({"num_players": "list player counts under players, not in a variant"})
    if "game" not in study:
        return changes
    for seats in [{"num_players": count} for count in study.get("players", [])] or [{}]:
        checked = checked_options(study["game"], study.get("options", {}) | changes | seats)
    return {name: checked[name] for name in changes}


def _unknown_variant(name: str, info: ValidationInfo) -> str:
    known = info.data.get("variants", [name])
    return "" if name in known else f"no variant is called {shown(name)}; {suggestion(name, known)}"
