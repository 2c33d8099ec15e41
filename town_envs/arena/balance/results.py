"""Builds the contents of `results.json`, which do not depend on when or where the study ran."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from town_envs import __version__
from town_envs.arena.balance.estimates import Estimate, difference, figures_of
from town_envs.arena.balance.fairness import Round, unfairness
from town_envs.arena.balance.findings import fairness_measures, findings
from town_envs.arena.balance.matchups import Matchup
from town_envs.arena.balance.study import Study
from town_envs.arena.balance.wording import Results, described, title_of
from town_envs.core.game import Ruleset
from town_envs.core.measures import Measure

FORMAT = 1
_DECIMALS = 5


def results_of(
    study: Study,
    matchups: dict[tuple[int, str], Matchup],
    measures: dict[tuple[int, str], dict[str, Measure]],
    rounds: list[Round],
) -> Results:
    first = next(iter(matchups.values()))
    entries = []
    for (players, variant), matchup in matchups.items():
        own, reference = measures[players, variant], study.reference_of(variant)
        others = measures.get((players, reference), {}) if reference else {}
        worst = unfairness(own)
        entries.append(
            {
                "players": players,
                "variant": variant,
                "compared_with": reference if others else None,
                "options": matchup.ruleset.option_values(),
                "skill_games": study.skill_deals(players) * players,
                "unfairness": worst._replace(value=_rounded(worst.value))._asdict(),
                "measures": {key: _figures(own[key], others.get(key)) for key in own},
            }
        )
    played = {variant for _, variant in matchups}
    # Describe each variant at its largest number of players, where every option has its full
    # effect.
    rulesets = {variant: ruleset for (_, variant), ruleset in sorted(study.rulesets().items())}
    rulesets = {name: rulesets[name] for name in study.variants if name in rulesets}
    variants = {
        name: study.options | study.variants[name] for name in study.variants if name in played
    }
    known = {key: measure for own in measures.values() for key, measure in own.items()}
    results = {
        "format": FORMAT,
        "version": __version__,
        "title": study.title or f"A balance study of {study.game}",
        "question": study.question,
        "game": first.ruleset.game.id,
        "agent": first.agent.name,
        "agent_settings": first.agent.settings(first.ruleset),
        "skill_against": first.opponent.name,
        "skill_against_settings": first.opponent.settings(first.ruleset),
        "games": study.games,
        "seed": study.seed,
        "variants": variants,
        "titles": _titles(study, rulesets),
        "descriptions": {name: described(ruleset) for name, ruleset in rulesets.items()},
        "measures": {key: _about(measure) for key, measure in known.items()},
        "charts": [key for key in study.charts if key in known],
        "tables": entries,
    }
    if study.shortlist:
        results["rounds"] = [_round(each) for each in rounds]
        results["fairest"] = _fairest(study, entries, rounds[-1].kept if rounds else variants)
    results["charts"] = results["charts"] or fairness_measures(results)
    return results | {"findings": findings(results, study.named_variants())}


def _titles(study: Study, rulesets: dict[str, Ruleset]) -> dict[str, str]:
    """Return each variant's title.

    A variant that `vary` made gets a description of its rules as its title, unless another variant
    would get the same title.
    """
    named = study.named_variants()
    titles = {name: name if name in named else title_of(each) for name, each in rulesets.items()}
    uses = Counter(titles.values())
    return {name: title if uses[title] == 1 else name for name, title in titles.items()}


def _round(played: Round) -> dict[str, Any]:
    values = {variant: _rounded(value) for variant, value in played.unfairness.items()}
    return played._replace(unfairness=values)._asdict()


def _fairest(
    study: Study, matchups: list[dict[str, Any]], shortlist: Iterable[str]
) -> list[dict[str, Any]]:
    """Sort the shortlist by unfairness. A variant's unfairness is that of its worst matchup."""
    entries = []
    for variant in shortlist:
        own = [matchup for matchup in matchups if matchup["variant"] == variant]
        worst = max(own, key=lambda matchup: matchup["unfairness"]["value"])
        chosen = *study.options, *study.variants[variant], *study.vary
        entries.append(
            {
                "variant": variant,
                "options": {name: worst["options"][name] for name in chosen},
                "unfairness": worst["unfairness"] | {"players": worst["players"]},
            }
        )
    return sorted(entries, key=lambda entry: entry["unfairness"]["value"])


def _about(measure: Measure) -> dict[str, Any]:
    return {
        "title": measure.title,
        "note": measure.note,
        "unit": measure.unit,
        "phrase": measure.phrase or f"“{measure.title}” for {{}}",
        "why_par_differs": measure.why_par_differs,
        "unfairness": measure.unfairness and measure.unfairness._asdict(),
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
    return round(number, _DECIMALS) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
