"""The contents of `results.json`. Nothing in it depends on when, where or how the study ran."""

from typing import Any, TypeAlias

from town_envs.arena.balance.estimates import Estimate, difference, figures_of
from town_envs.arena.balance.study import Study
from town_envs.arena.balance.tables import Table
from town_envs.core.measures import Measure

Results: TypeAlias = dict[str, Any]

FORMAT = 1
_DECIMALS = 5


def results_of(
    study: Study,
    tables: dict[tuple[int, str], Table],
    measures: dict[tuple[int, str], dict[str, Measure]],
) -> Results:
    first = next(iter(tables.values()))
    entries = []
    for (players, variant), table in tables.items():
        reference = study.reference_of(variant)
        others = {} if reference is None else measures[players, reference]
        entries.append(
            {
                "players": players,
                "variant": variant,
                "compared_with": reference,
                "options": table.ruleset.option_values(),
                "skill_games": study.skill_deals(players) * players,
                "measures": {
                    key: _figures(measure, others.get(key))
                    for key, measure in measures[players, variant].items()
                },
            }
        )
    return {
        "format": FORMAT,
        "title": study.title or f"A balance study of {study.game}",
        "question": study.question,
        "game": first.ruleset.game.id,
        "agent": first.agent.name,
        "skill_against": first.opponent.name,
        "games": study.games,
        "seed": study.seed,
        "variants": {name: study.options | changes for name, changes in study.variants.items()},
        "measures": {
            key: {"title": measure.title, "note": measure.note, "unit": measure.unit}
            for of_table in measures.values()
            for key, measure in of_table.items()
        },
        "tables": entries,
    }


def _figures(measure: Measure, reference: Measure | None) -> dict[str, Any]:
    others = {} if reference is None else figures_of(reference)
    return {
        label: {
            **_written(figure.estimate),
            "deals": figure.deals,
            "par": None if measure.par is None else _rounded(measure.par),
            "difference": _written(difference(figure, others[label])) if label in others else None,
        }
        for label, figure in figures_of(measure).items()
    }


def _written(estimate: Estimate) -> dict[str, Any]:
    interval = estimate.interval and [_rounded(end) for end in estimate.interval]
    return {"value": _rounded(estimate.value), "ci95": interval}


def _rounded(number: float) -> float:
    return round(number, _DECIMALS) + 0.0  # The sum turns -0.0 into 0.0.
