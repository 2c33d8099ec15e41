"""Checks a game's options in a config or a study, and reports each mistake at its own line."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, ValidationInfo

from town_envs.checks import InputError, listed, shown, suggestion
from town_envs.core.game import Game
from town_envs.core.variants import VariantError
from town_envs.games import find_game
from town_envs.settings.fields import FLAG_WORDS, as_number, with_numbers
from town_envs.settings.mistakes import KeyPath, MistakeError

MAX_LISTED_VARIANTS = 2000  # so that a run's config.yaml stays within the limits of the reader


def checked_options(game: str | Game, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as plain values, or raise a `MistakeError` that names each wrong one."""
    game = find_game(game)
    known = [field.name for field in dataclasses.fields(game.options_class)]
    wrong: dict[KeyPath, str] = {
        (name,): f"{game.name} has no option {shown(name)}; {suggestion(name, known)}"
        for name in options
        if name not in known
    }
    kept = _as_hinted(
        {name: options[name] for name in options if name in known}, game.options_class
    )
    # A game reports only its first mistake, so remove that option and check the others again.
    set_aside: set[str] = set()
    while error := _refusal(game, kept):
        names = error.names if isinstance(error, InputError) else ()
        blamed = next((name for name in names if name in kept), None) or _cause(game, kept, error)
        # A removed option takes its default, which can cause a new error. Report a later error only
        # if it names none of the removed options.
        if not set_aside or (names and set_aside.isdisjoint(names)):
            wrong[(blamed,) if blamed else ()] = str(error)
        if blamed is None:
            break
        set_aside.add(blamed)
        del kept[blamed]
    if ("variants",) in wrong:
        wrong["variants",] = "variants is not one of the options: it is a key or a flag of its own"
    if wrong:
        raise MistakeError(wrong)
    values = game.ruleset(**kept).option_values()
    return {name: values[name] for name in kept}


def checked_variants(game: str | Game, options: Mapping[str, Any], variants: Any) -> Any:
    """Return a split's name or a list of variants in plain form, or raise a `MistakeError`."""
    game = find_game(game)
    if variants is None or variants == "none":
        return None
    if isinstance(variants, list):
        variants = [
            _as_hinted(variant, game.options_class)
            for variant in listed("variants", variants, 1, MAX_LISTED_VARIANTS)
        ]
    try:
        return game.ruleset(**options, variants=variants).option_values()["variants"]
    except VariantError as error:
        raise MistakeError({(error.index,): str(error)}) from None


def _refusal(game: Game, options: Mapping[str, Any]) -> ValueError | None:
    try:
        game.ruleset(**options)
    except ValueError as error:
        return error
    return None


def _cause(game: Game, options: Mapping[str, Any], error: ValueError) -> str | None:
    """Find the option to blame for an error that names none.

    This is the last option whose removal changes the error.
    """
    for name in reversed(list(options)):
        others = {other: value for other, value in options.items() if other != name}
        if repr(_refusal(game, others)) != repr(error):
            return name
    return None


def _as_hinted(value: Any, hint: Any) -> Any:
    """Convert a value to the type that the game declares, if the value clearly stands for one."""
    if dataclasses.is_dataclass(hint) and isinstance(value, Mapping):
        hints = get_type_hints(hint)
        return {key: _as_hinted(item, hints.get(key)) for key, item in value.items()}
    if get_origin(hint) is tuple and isinstance(value, list | tuple):
        return [_as_hinted(item, get_args(hint)[0]) for item in value]
    if hint is bool and isinstance(value, str):
        return FLAG_WORDS.get(value.lower(), value)
    if hint is str and isinstance(value, int | float | str) and not isinstance(value, bool):
        return str(value)
    return as_number(value) if hint in (int, float) else with_numbers(value)


def _for_the_game_above(options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    return checked_options(info.data["game"], options) if "game" in info.data else options


GameOptions = Annotated[dict[str, Any], AfterValidator(_for_the_game_above)]
