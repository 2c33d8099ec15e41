"""The learning curves that are shipped with some configs, for `town compare --reference`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from town_envs.agents.registry import unpinned
from town_envs.arena.evaluation.curves import Curve
from town_envs.checks import InputError, shown, suggestion
from town_envs.core.game import Ruleset
from town_envs.core.variants import VIEW_OPTIONS
from town_envs.shipped import shipped_folder
from town_training.configs.settings import Config
from town_training.logs import STEPS

_MEAN = "eval/mean_reward"


def reference_curves(name: str, ruleset: Ruleset, runs: Sequence[Config]) -> list[Curve]:
    """Return a curve for each seed, for the opponent and player counts that `runs` used."""
    game = ruleset.game
    files = {path.stem: path for path in (shipped_folder("configs") / "curves").glob("*.csv")}
    if (stem := Path(name).stem) not in files:
        raise InputError(
            f"no curve is shipped for {shown(name)}; {suggestion(stem, sorted(files))}"
        )
    rows = list(csv.DictReader(files[stem].read_text(encoding="utf-8").splitlines()))
    if not (rows := [row for row in rows if row["game"] == game.name]):
        raise InputError(f"the curves of {stem} are not for {game.name}")
    for each in ruleset, *(run.rulesets[0] for run in runs):
        _require_default_rules(stem, each)
    measures = {_columns(run) for run in runs} or {(_MEAN,)}
    columns = measures.pop()
    if measures or not all(rows[0].get(column) for column in columns):
        raise InputError(
            f"the curves of {stem} show the return against greedy, and these runs were not all "
            "evaluated against greedy with the same numbers of players: train with greedy last "
            "in evaluation.against"
        )
    return [
        np.array(
            [
                (float(row[STEPS]), np.mean([float(row[column]) for column in columns]))
                for row in rows
                if row["seed"] == seed
            ]
        )
        for seed in dict.fromkeys(row["seed"] for row in rows)
    ]


def _require_default_rules(stem: str, ruleset: Ruleset) -> None:
    """Raise unless the ruleset has the default options, with which the curves were measured.

    The number of players may differ, because the curves have a column for each number. Options that
    change only the observation, such as `history`, may also differ.
    """
    size = {} if ruleset.game.is_solo else {"num_players": ruleset.num_players}
    defaults = ruleset.game.ruleset(**size).option_values()
    for name, value in ruleset.option_values().items():
        if name not in VIEW_OPTIONS and value != defaults.get(name):
            raise InputError(
                f"the curves of {stem} were measured with the option {name} at "
                f"{shown(defaults.get(name))}, so they cannot be drawn beside games with "
                f"{shown(value)}"
            )


def _columns(run: Config) -> tuple[str, ...]:
    if run.rulesets[0].game.is_solo:
        return (_MEAN,)
    against = unpinned(run.evaluation.against[-1])
    return tuple(f"eval/{against}_{ruleset.num_players}_players" for ruleset in run.rulesets)
