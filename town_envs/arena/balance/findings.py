"""What a study found, in sentences."""

from typing import Any, NamedTuple

from town_envs.arena.balance.wording import Results, amount, number, series, side

_MOST_CHANGES = 3
# Of a table's many other figures, some look clear by chance; hardly any is this far out.
_BEYOND_DOUBT = 2.0


class _Change(NamedTuple):
    strength: float  # the difference, in half-widths of its interval
    key: str
    label: str


def findings(results: Results) -> dict[str, list[str]]:
    """Sentences about each variant, the fairest first if there is a shortlist."""
    found: dict[str, list[str]] = {}
    for place, entry in enumerate(results.get("fairest", []), 1):
        found[entry["variant"]] = [_place(results, place, entry["unfairness"])]
    for variant in results["variants"]:
        tables = [table for table in results["tables"] if table["variant"] == variant]
        sentences = found.setdefault(variant, [])
        sentences += [_shares(results, table) for table in tables]
        sentences += [_changed(results, table) for table in tables if table["compared_with"]]
    return found


def telling_measures(results: Results) -> list[str]:
    """For a study that names no chart: the win shares that should be fair."""
    return [key for key, measure in results["measures"].items() if measure["unfairness"]]


def _place(results: Results, place: int, worst: dict[str, Any]) -> str:
    rank = "The fairest" if place == 1 else f"Number {place}"
    return (
        f"{rank} on the shortlist, with an unfairness of {number(worst['value'], 'share')} points, "
        f"set by {_phrase(results, worst['measure'], worst['label'])} with {worst['players']} "
        "players."
    )


def _shares(results: Results, table: dict[str, Any]) -> str:
    sides: dict[int, list[str]] = {1: [], 0: [], -1: []}
    for key in telling_measures(results):
        for label, figure in table["measures"][key].items():
            sides[side(figure, figure["par"])].append(f"{label} ({figure['value']:.1%})")
    fair = f"the fair win share of {1 / table['players']:.1%}"
    clauses: list[str] = []
    for names, direction in (sides[1], "above"), (sides[-1], "below"):
        if names:
            verb = "is" if len(names) == 1 else "are"
            clauses.append(
                f"{series(names)} {verb} clearly {direction} {'it' if clauses else fair}"
            )
    verdict = "; ".join(clauses) or f"nothing is clearly above or below {fair}"
    return f"With {table['players']} players, {verdict}."


def _changed(results: Results, table: dict[str, Any]) -> str:
    players, name = table["players"], table["compared_with"]
    reference = next(
        each for each in results["tables"] if (each["players"], each["variant"]) == (players, name)
    )
    clauses, first = [], results["charts"][0]
    for label, figure in table["measures"][first].items():
        if label not in reference["measures"][first]:
            new = amount(figure["value"], results["measures"][first]["unit"])
            clauses.append(f"{_phrase(results, first, label)} is {new}")
    for _, key, label in _notable_changes(results, table):
        unit = results["measures"][key]["unit"]
        before, now = (each["measures"][key][label]["value"] for each in (reference, table))
        clauses.append(
            f"{_phrase(results, key, label)} {'rises' if now > before else 'falls'} "
            f"from {amount(before, unit)} to {amount(now, unit)}"
        )
    changes = "; ".join(clauses) or "no main figure clearly changes"
    return f"Against “{name}” with {players} players, {changes}."


def _notable_changes(results: Results, table: dict[str, Any]) -> list[_Change]:
    """The clearest of each measure: those that the study is about, and then the striking ones."""
    about = [*results["charts"], *telling_measures(results), "skill"]
    main, others = [], []
    for key, figures in table["measures"].items():
        clear = [
            _Change(_strength(figure["difference"]), key, label)
            for label, figure in figures.items()
            if side(figure["difference"], 0)
        ]
        clear.sort(key=lambda change: -change.strength)
        if key in about:
            main += clear[: 2 if key == about[0] else 1]
        elif clear and clear[0].strength > _BEYOND_DOUBT:
            others.append(clear[0])
    main.sort(key=lambda change: about.index(change.key))
    return main + sorted(others, reverse=True)[: max(_MOST_CHANGES - len(main), 0)]


def _strength(difference: dict[str, Any]) -> float:
    low, high = difference["ci95"]
    return float(2 * abs(difference["value"]) / max(high - low, 1e-9))


def _phrase(results: Results, key: str, label: str) -> str:
    return str(results["measures"][key]["phrase"].replace("{}", label))
