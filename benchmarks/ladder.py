"""Every version of every player at the tables, and strength against time a move.

    python -m benchmarks.ladder [--only PATTERN] [--workers N] [--time-again]

It plays the pairings that ladder.json lacks, and then prints and draws all that it holds. A pattern
such as 'town66 * ppo-v1 *' is matched against 'GAME SEATS PLAYER OPPONENT'. All of them take about
two hours of one core.
"""

import argparse
import fnmatch
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import town_envs
from benchmarks.leaderboard import ENTRIES
from benchmarks.speed.report import table
from town_envs.agents import make_agent
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.reports import with_interval
from town_envs.system.files import write_whole

RESULTS = Path(__file__).with_name("ladder.json")
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "strength-and-time.png"
SEED = 3000
SEATS = {"town66": (2, 3, 4), "town_builders": (3, 4, 5)}
QUICK = ["random-v0", "greedy-v0", "ppo-v0", "ppo-v1"]
YARDSTICK = "ppo-v0"
AT_EVERY_TABLE = [
    ("greedy-v0", "random-v0"),
    ("random-v0", YARDSTICK),
    ("greedy-v0", YARDSTICK),
    ("ppo-v1", YARDSTICK),
    ("ppo-v1", "search-v0"),
    ("expert-v1", "search-v0"),
]
AT_THE_SMALLEST = ["search-v0:64", "search-v0", "expert-v0", "expert-v1:32", "expert-v1"]


def pairings() -> Iterator[str]:
    for game, sizes in SEATS.items():
        for player, against in AT_EVERY_TABLE:
            yield from (f"{game} {seats} {player} {against}" for seats in sizes)
        yield from (f"{game} {sizes[0]} {player} {YARDSTICK}" for player in AT_THE_SMALLEST)


def times(pairing: str) -> dict[str, Any]:
    """Processor time a move. The two take turns on the positions of games that `ppo-v0` plays."""
    game, seats, *names = pairing.split()
    count = 256 if set(names) <= set(QUICK) else 6
    games = town_envs.batch(game, count, seed=SEED, num_players=int(seats), auto_reset=False)
    agents, guide = [make_agent(name, 0) for name in names], make_agent(YARDSTICK)
    step, spent, moves = games.reset(), np.zeros(2), 0
    for agent in agents:
        agent.act_batch(games)  # Compiling is not timed.
    while not step.terminated.all():
        for side, agent in enumerate(agents):
            started = time.process_time()
            agent.act_batch(games)
            spent[side] += time.process_time() - started
        moves += int((~step.terminated).sum())
        step = games.step(guide.act_batch(games))
    return {"milliseconds": (1000 * spent / moves).tolist()}


def play(pairing: str, workers: int) -> dict[str, Any]:
    game, seats, player, against = pairing.split()
    games = 3000 if player in QUICK and against in QUICK else 600
    result = town_envs.evaluate(
        player,
        game,
        against=against,
        games=games,
        seed=SEED,
        workers=workers,
        num_players=int(seats),
    )
    return {"games": result.games, "mean": result.mean, "ci95": result.ci95} | times(pairing)


def store(pairing: str, result: dict[str, Any]) -> None:
    Path("runs").mkdir(exist_ok=True)
    with filelock.FileLock("runs/ladder.lock"):
        results = stored() | {pairing: result}
        write_whole(RESULTS, json.dumps(results, indent=1, sort_keys=True).encode() + b"\n")


def stored() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def ladder(game: str) -> str:
    results, rows = stored(), []
    for player, against in dict.fromkeys(tuple(key.split()[2:]) for key in pairings()):
        found = [results.get(f"{game} {seats} {player} {against}") for seats in SEATS[game]]
        if any(found):
            first = next(filter(None, found))
            cells = [
                with_interval(one["mean"], one["ci95"], "+.2f") if one else "" for one in found
            ]
            costs = " / ".join(f"{float(f'{cost:.2g}'):g}" for cost in first["milliseconds"])
            rows.append([f"`{player}`", f"`{against}`", *cells, costs])
    sizes = [f"{seats} players" for seats in SEATS[game]]
    return table(["one seat of", "at a table of", *sizes, "ms a move"], rows)


def points(game: str) -> Iterator[tuple[str, float, float, Any]]:
    """Each player's name, milliseconds a move, strength and interval."""
    if game not in SEATS:
        for entry in map(read_entry, ENTRIES.glob("*.json.gz")):
            cost = 1000 * entry.seconds_per_game / np.mean([len(moves) for moves in entry.moves])
            yield entry.agent, cost, entry.mean, entry.summary().ci95
        return
    for pairing, result in stored().items():
        if fnmatch.fnmatch(pairing, f"{game} {SEATS[game][0]} * {YARDSTICK}"):
            player = pairing.split()[2]
            yield player, result["milliseconds"][0], result["mean"], result["ci95"]
            if player == "greedy-v0":
                yield YARDSTICK, result["milliseconds"][1], 0.0, (0.0, 0.0)


def draw() -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, game in zip(figure.subplots(1, 3), ["town66_solo", *SEATS], strict=True):
        for name, cost, mean, (low, high) in points(game):
            if name != "random-v0":
                colour = "C0" if "-v1" in name else "0.4"
                axes.errorbar(
                    cost, mean, [[mean - low], [high - mean]], fmt="o", color=colour, ms=4
                )
                side, step = ("right", -4) if ":" in name else ("left", 4)
                style = {"textcoords": "offset points", "size": 8, "color": colour, "ha": side}
                axes.annotate(name, (cost, mean), (step, -12 if "-v0:" in name else 3), **style)
        measure = (
            f"reward against {YARDSTICK}, {SEATS[game][0]} players" if game in SEATS else "tiles"
        )
        axes.set(
            title=game,
            xscale="log",
            xlabel="ms a move",
            ylabel=f"mean {measure}",
            xlim=(3e-4, 1000),
        )
        axes.grid(alpha=0.3)
    figure.savefig(PICTURE, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--time-again", action="store_true", help="for pairings that are stored")
    asked = parser.parse_args()
    for pattern in asked.only:
        for pairing in fnmatch.filter(pairings(), pattern):
            if pairing not in stored():
                store(pairing, play(pairing, asked.workers))
            elif asked.time_again:
                store(pairing, stored()[pairing] | times(pairing))
    for game in SEATS:
        print(f"{game}\n\n{ladder(game)}\n")
    draw()


if __name__ == "__main__":
    main()
