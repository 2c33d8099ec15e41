"""Formats rules and figures in the same way for the findings, the tables and the plots."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from town_envs.core.game import Ruleset
from town_envs.pictures.scenes import changes

Results: TypeAlias = dict[str, Any]


def described(ruleset: Ruleset) -> str:
    """Return a sentence that says how the rules differ from the game's defaults."""
    clauses = changes(ruleset)
    return f"The default rules{', but ' if clauses else ''}{'; '.join(clauses)}."


def title_of(ruleset: Ruleset) -> str:
    """Return a title for a variant that has no name in the study's file."""
    return "; ".join(changes(ruleset)) or "the default rules"


def side(estimate: Mapping[str, Any] | None, mark: float | None) -> int:
    """Return 1 if the whole interval is above `mark`, -1 if it is below, and otherwise 0."""
    if estimate is None or estimate["ci95"] is None or mark is None:
        return 0
    low, high = estimate["ci95"]
    return int(low > mark) - int(high < mark)


def number(value: float, unit: str, sign: str = "") -> str:
    """Format a figure. A share is written in percentage points, without the percent sign."""
    return f"{100 * value:{sign}z.1f}" if unit == "share" else f"{value:{sign}z.2f}"


def amount(value: float, unit: str) -> str:
    return number(value, unit) + "%" * (unit == "share")


def series(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
