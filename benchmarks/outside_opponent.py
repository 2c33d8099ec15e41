"""Compare OpenSpiel's MCTS bots with `search`: `python -m benchmarks.outside_opponent [GAMES]`.

Each agent plays against `greedy` in every other seat. `search` is measured twice: once with the
same time for each move as the bot, and once with the same number of simulations.
"""

import sys
import time
from typing import Any

import pyspiel

import town_envs
from benchmarks.speed.report import table
from examples.libraries.with_openspiel import is_mcts
from town_envs.arena.reports import with_interval
from town_envs.openspiel import as_player

SIMULATIONS = 100


def mcts(game: Any, seed: int) -> Any:
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(game, evaluator, 1.4, SIMULATIONS, 1000, False, seed, False)


BOTS = {
    "town66": as_player(lambda *given: is_mcts(*given, SIMULATIONS), name="IS-MCTS"),
    "town_builders": as_player(mcts, name="MCTS"),
}


class Timed:
    """Wraps an agent to time its moves, so that all agents are called in the same way."""

    def __init__(self, agent: Any) -> None:
        self.agent, self.reset, self.seconds = agent, agent.reset, list[float]()

    def act(self, env: Any) -> int:
        started = time.process_time()
        action: int = self.agent.act(env)
        self.seconds.append(time.process_time() - started)
        return action


def measured(agent: Any, game: str, games: int) -> tuple[str, float]:
    """Return the agent's mean reward with its interval, and its milliseconds for each move."""
    town_envs.evaluate(agent, game, games=1, seed=1, quiet=True)  # Compile before timing.
    result = town_envs.evaluate(timed := Timed(agent), game, games=games, quiet=True)
    milliseconds = 1000 * sum(timed.seconds) / len(timed.seconds)
    return with_interval(result.mean, result.ci95, "+.2f"), milliseconds


def rows_for(game: str, games: int) -> list[list[str]]:
    def search(simulations: int, count: int = games) -> tuple[str, float]:
        return measured(town_envs.agents.make_agent(f"search-v0:{simulations}"), game, count)

    bot = measured(BOTS[game], game, games)
    in_that_time = int(round(2000 * bot[1] / search(2000, 6)[1], -2))
    results = [(BOTS[game].name, SIMULATIONS, *bot)]
    results += [("`search-v0`", count, *search(count)) for count in (in_that_time, SIMULATIONS)]
    return [[f"`{game}`", name, f"{n:,}", f"{ms:.1f}", mean] for name, n, mean, ms in results]


if __name__ == "__main__":
    games = int(sys.argv[1]) if sys.argv[1:] else 60
    header = ["game", "agent", "simulations", "processor ms per move", "against `greedy` [95%]"]
    print(table(header, [row for game in BOTS for row in rows_for(game, games)]))
