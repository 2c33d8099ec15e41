"""Compiles the games and the agents in advance, so that the first request does not wait."""

import logging
import threading
from collections.abc import Sequence

import numpy as np

from town_envs.api.single.base import ONLY_ROW
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.pictures import scenes
from town_envs.play.agents import SeatedAgent
from town_envs.play.menu import Menu

_log = logging.getLogger(__name__)
_KEYS = np.zeros(1, np.uint64)


def warm_up_in_background(menu: Menu, rulesets: Sequence[Ruleset]) -> None:
    def run() -> None:
        try:
            warm_up(menu, rulesets)
        except Exception:  # A request that needs the failed part will report the error itself.
            _log.debug("compiling ahead failed", exc_info=True)

    threading.Thread(target=run, name="warm-up", daemon=True).start()


def warm_up(menu: Menu, rulesets: Sequence[Ruleset]) -> None:
    """Compile every game, and then each built-in agent, starting with the weakest."""
    one_for_each_game = {ruleset.game: ruleset for ruleset in reversed(rulesets)}
    starts = [_exercised(ruleset) for ruleset in reversed(one_for_each_game.values())]
    for label in menu.registered:
        for start in starts:
            if label in menu.agents(start.ruleset):
                loaded_agent = menu.loaded_agent(label, start.ruleset)
                if not (loaded_agent.agent.runs_user_code or loaded_agent.agent.has_memory):
                    SeatedAgent(loaded_agent, start, [0], _KEYS[0]).top_k_actions([])
                    loaded_agent.agent.step(start, ONLY_ROW, _KEYS)


def _exercised(ruleset: Ruleset) -> States:
    """Deal a game, and run every operation that the browser game needs on a copy of it."""
    start = States(ruleset, 1)
    start.deal(ONLY_ROW, _KEYS)
    trial = start.copies(ONLY_ROW)
    trial.load(0, start.position(0), _KEYS[0])
    scenes.picture(ruleset, trial.position(0), 0)
    trial.resample(ONLY_ROW, _KEYS)
    trial.play(ONLY_ROW, np.array(trial.legal_actions(0)[:1]))
    trial.results(ONLY_ROW)
    return start
