"""The ladder's strength, and how `search` gains from its budget. About six minutes of one core.

python -m benchmarks.ladder [--workers N]
"""

import argparse
import time
from pathlib import Path

from matplotlib.figure import Figure

import town_envs
from town_envs.arena.reports import with_interval
from town_envs.games import find_game

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "search-budget.png"
BUDGETS = [2, 8, 32, 128, 512, 2048]
GAMES = 120
# In Town Builders a small search already wins nearly every game against `greedy`.
YARDSTICKS = {"town66_solo": None, "town66": "greedy", "town_builders": "search:16"}


def milliseconds_a_move(game: str, **options: int) -> float:
    games, agent = (
        town_envs.batch(game, 2, seed=0, **options),
        town_envs.agents.make_agent("search"),
    )
    games.reset()
    games.step(agent.act_batch(games))  # Compiling is not timed.
    started, moves, finished = time.process_time(), 0, 0
    while finished < 2:
        finished += games.step(agent.act_batch(games)).terminated.sum()
        moves += games.num_envs
    return 1000 * (time.process_time() - started) / moves


def print_table(workers: int) -> None:
    print(
        "| game | players | `greedy` wins against `random` | `search`'s reward against `greedy`",
        end="",
    )
    print(" | `search`, ms a move |\n|---|---|---|---|---|")
    for game in "town66", "town_builders":
        for players in find_game(game).module("options").PLAYER_COUNTS:
            greedy = town_envs.evaluate(
                "greedy", game, against="random", games=6000, num_players=players, quiet=True
            )
            search = town_envs.evaluate(
                "search", game, games=GAMES, num_players=players, workers=workers, quiet=True
            )
            wins = with_interval(greedy.win_rate, greedy.win_rate_ci95, ".1%")
            reward = with_interval(search.mean, search.ci95, "+.2f")
            cost = milliseconds_a_move(game, num_players=players)
            print(f"| `{game}` | {players} | {wins} | {reward} | {cost:.0f} |", flush=True)
    print(f"\nSolo: {milliseconds_a_move('town66_solo'):.0f} ms a move")


def draw_budgets(workers: int) -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, (game, against) in zip(figure.subplots(1, 3), YARDSTICKS.items(), strict=True):
        results = [
            town_envs.evaluate(
                f"search:{budget}", game, against=against, games=GAMES, workers=workers
            )
            for budget in BUDGETS
        ]
        print(game, *(f"{result.mean:.2f}" for result in results), flush=True)
        axes.plot(BUDGETS, [result.mean for result in results], ".-")
        axes.fill_between(
            BUDGETS, *zip(*(result.ci95 for result in results), strict=True), alpha=0.2
        )
        measure = f"reward against {against}" if against else "tiles"
        axes.set(title=game, xscale="log", xlabel="simulations a move", ylabel=f"mean {measure}")
        axes.grid(alpha=0.3)
    figure.savefig(PICTURE, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=1)
    workers = parser.parse_args().workers
    print_table(workers)
    draw_budgets(workers)


if __name__ == "__main__":
    main()
