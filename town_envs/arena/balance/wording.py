"""Rules and figures in words, alike in the findings, the tables and the plots."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from town_envs.core.game import Ruleset

Results: TypeAlias = dict[str, Any]


def described(ruleset: Ruleset) -> str:
    """How the rules differ from the game's defaults, as a sentence."""
    game, clauses = ruleset.game, []
    own = (
        getattr(game.module("measures"), "in_words", None) if game.has_module("measures") else None
    )
    defaults = game.ruleset().option_values()
    for option, value in ruleset.option_values().items():
        if option != "num_players" and value != (default := defaults[option]):
            plain = f"the option {option} is {_spelt(value)} instead of {_spelt(default)}"
            clauses.append((own and own(option, value, default)) or plain)
    return f"The default rules{', but ' if clauses else ''}{'; '.join(clauses)}."


def _spelt(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return f"({', '.join(f'{key} {_spelt(item)}' for key, item in value.items())})"
    return ", ".join(map(_spelt, value)) if isinstance(value, list) else str(value)


def side(estimate: Mapping[str, Any] | None, mark: float | None) -> int:
    """1 if the interval lies wholly above the mark, -1 if wholly below, and otherwise 0."""
    if estimate is None or estimate["ci95"] is None or mark is None:
        return 0
    low, high = estimate["ci95"]
    return int(low > mark) - int(high < mark)


def number(value: float, unit: str, sign: str = "") -> str:
    """A share in percentage points."""
    return f"{100 * value:{sign}z.1f}" if unit == "share" else f"{value:{sign}z.2f}"


def amount(value: float, unit: str) -> str:
    return number(value, unit) + "%" * (unit == "share")


def series(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
