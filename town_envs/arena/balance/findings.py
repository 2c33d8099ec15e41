"""Writes the findings of a balance study as sentences."""

from collections.abc import Collection
from typing import Any, NamedTuple

from town_envs.arena.balance.wording import Results, amount, number, series, side
from town_envs.arena.reports import counted

_MAX_CHANGES = 3
# A matchup has many minor figures, so some of them look significant by luck. A minor figure is
# reported only if its difference is more than this many half-widths of its interval.
_MIN_STRENGTH = 2.0
# If the weighted half-width of an interval is larger than this, the interval is too wide to show
# that a variant is fair.
_WIDEST_MARGIN = 0.05


class _Change(NamedTuple):
    strength: float  # the difference, in half-widths of its interval
    key: str
    label: str


def findings(results: Results, named: Collection[str]) -> dict[str, list[str]]:
    """Return sentences about each variant that has figures or is in `named`.

    If the study has a shortlist, the fairest variant comes first.
    """
    found: dict[str, list[str]] = {}
    for place, entry in enumerate(results.get("fairest", []), 1):
        found[entry["variant"]] = [_place(results, place, entry)]
    for variant in dict.fromkeys([*results["variants"], *named]):
        matchups = _matchups_of(results, variant)
        sentences = _dropped(results, variant) + [_shares(results, matchup) for matchup in matchups]
        sentences += [
            _changed(results, matchup) for matchup in matchups if matchup["compared_with"]
        ]
        if sentences:
            found.setdefault(variant, []).extend(sentences)
    return found


def heading(results: Results, variant: str) -> tuple[str, str]:
    """Return a variant's title and description.

    The description is empty if it repeats the title.
    """
    title = results["titles"][variant]
    if title == variant:
        return title, results["descriptions"][variant]
    return title[0].upper() + title[1:], ""


def fairness_measures(results: Results) -> list[str]:
    """Return the measures that count towards unfairness. They are also the default charts."""
    return [key for key, measure in results["measures"].items() if measure["unfairness"]]


def _matchups_of(results: Results, variant: str) -> list[dict[str, Any]]:
    return [matchup for matchup in results["tables"] if matchup["variant"] == variant]


def _place(results: Results, place: int, entry: dict[str, Any]) -> str:
    rank, worst = "The fairest" if place == 1 else f"Number {place}", entry["unfairness"]
    is_imprecise = any(
        _is_imprecise(results, matchup) for matchup in _matchups_of(results, entry["variant"])
    )
    return (
        f"{rank} on the shortlist, with an unfairness of {number(worst['value'], 'share')} points, "
        f"set by {_phrase(results, worst['measure'], worst['label'])} with {worst['players']} "
        f"players.{' With so few games, this place may be luck.' * is_imprecise}"
    )


def _dropped(results: Results, variant: str) -> list[str]:
    for place, played in enumerate(results.get("rounds", []), 1):
        if variant in played["dropped"]:
            own = number(played["unfairness"][variant], "share")
            limit = number(max(played["unfairness"][kept] for kept in played["kept"]), "share")
            return [
                f"Not on the shortlist: it was dropped in round {place}, with an unfairness of "
                f"{own} points in {counted(played['games'], 'game')}. The variants that stayed "
                f"had at most {limit}."
            ]
    return []


def _is_imprecise(results: Results, matchup: dict[str, Any], *, differences: bool = False) -> bool:
    """Return whether the matchup has too few games to judge its win shares or their differences."""
    for key in fairness_measures(results):
        weight = max(results["measures"][key]["unfairness"].values())
        for figure in matchup["measures"][key].values():
            if estimate := figure["difference"] if differences else figure:
                low, high = estimate["ci95"] or (0, 1)
                if weight * (high - low) / 2 > _WIDEST_MARGIN:
                    return True
    return False


def _shares(results: Results, matchup: dict[str, Any]) -> str:
    sides: dict[int, list[str]] = {1: [], 0: [], -1: []}
    for key in fairness_measures(results):
        for label, figure in matchup["measures"][key].items():
            sides[side(figure, figure["par"])].append(f"{label} ({figure['value']:.1%})")
    fair = f"the fair win share of {1 / matchup['players']:.1%}"
    clauses: list[str] = []
    for names, direction in (sides[1], "above"), (sides[-1], "below"):
        if names:
            verb = "is" if len(names) == 1 else "are"
            clauses.append(
                f"{series(names)} {verb} clearly {direction} {'it' if clauses else fair}"
            )
    verdict = "; ".join(clauses)
    if not _is_imprecise(results, matchup):
        verdict = verdict or f"nothing is clearly above or below {fair}"
    elif verdict:
        verdict += ". There are too few games to tell whether the others are fair"
    else:
        verdict = f"there are too few games to tell whether anything is above or below {fair}"
    return f"With {matchup['players']} players, {verdict}."


def _changed(results: Results, matchup: dict[str, Any]) -> str:
    players, name = matchup["players"], matchup["compared_with"]
    reference = next(
        each for each in results["tables"] if (each["players"], each["variant"]) == (players, name)
    )
    clauses, first = [], results["charts"][0]
    mentioned = []
    for label, figure in matchup["measures"][first].items():
        if label not in reference["measures"][first]:
            new = amount(figure["value"], results["measures"][first]["unit"])
            clauses.append(f"{_phrase(results, first, label)} is {new}")
            mentioned.append(first)
    for _, key, label in _notable_changes(results, matchup):
        unit = results["measures"][key]["unit"]
        before, now = (each["measures"][key][label]["value"] for each in (reference, matchup))
        clauses.append(
            f"{_phrase(results, key, label)} {'rises' if now > before else 'falls'} "
            f"from {amount(before, unit)} to {amount(now, unit)}"
        )
        mentioned.append(key)
    changes = "; ".join(clauses) or (
        "there are too few games to tell whether the win shares change"
        if _is_imprecise(results, matchup, differences=True)
        else "no main figure clearly changes"
    )
    cautions = [_changed_par(results, key, reference, matchup) for key in mentioned]
    sentence = f"Against “{results['titles'][name]}” with {players} players, {changes}."
    return " ".join([sentence, *filter(None, dict.fromkeys(cautions))])


def _changed_par(
    results: Results, key: str, reference: dict[str, Any], matchup: dict[str, Any]
) -> str:
    """Return a warning if the variant's rules change a measure's par, and otherwise `""`.

    All the figures of that measure then change, however the agents play.
    """
    measure = results["measures"][key]
    before, now = (
        next((figure["par"] for figure in each["measures"][key].values()), None)
        for each in (reference, matchup)
    )
    if not measure["why_par_differs"] or before is None or now is None or before == now:
        return ""
    return (
        f"{measure['why_par_differs']}: by chance alone, that figure would be "
        f"{amount(now, measure['unit'])} instead of {amount(before, measure['unit'])}."
    )


def _notable_changes(results: Results, matchup: dict[str, Any]) -> list[_Change]:
    """Choose the clearest changes to report.

    The changes in the study's main measures come first. They are followed by very clear changes in
    other measures.
    """
    about = [*results["charts"], *fairness_measures(results), "skill"]
    main, others = [], []
    for key, figures in matchup["measures"].items():
        clear = [
            _Change(_strength(figure["difference"]), key, label)
            for label, figure in figures.items()
            if side(figure["difference"], 0)
        ]
        clear.sort(key=lambda change: -change.strength)
        if key in about:
            main += clear[: 2 if key == about[0] else 1]
        elif clear and clear[0].strength > _MIN_STRENGTH:
            others.append(clear[0])
    main.sort(key=lambda change: about.index(change.key))
    return main + sorted(others, reverse=True)[: max(_MAX_CHANGES - len(main), 0)]


def _strength(difference: dict[str, Any]) -> float:
    low, high = difference["ci95"]
    return float(2 * abs(difference["value"]) / max(high - low, 1e-9))


def _phrase(results: Results, key: str, label: str) -> str:
    return str(results["measures"][key]["phrase"].replace("{}", label))
