"""How long `town play` takes to answer a move, over HTTP: python benchmarks/table_latency.py

The opponents are `random`, so that the time is the table's own and not their thinking.
"""

import argparse
import random
import threading
import time
from typing import Any

import httpx
import numpy as np

from town_envs.play.app import GameApp
from town_envs.play.menu import Menu
from town_envs.play.server import address_of, listen, web_server

TABLES = {"town66-v0": 4, "town66_solo-v0": 1, "town_builders-v0": 5}


def times_in_a_game(client: httpx.Client, game: str, chance: random.Random) -> list[float]:
    players = TABLES[game]
    setup = {"game": game, "players": players, "seat": 0, "name": ""}
    shown = client.post("games", json=setup | {"opponents": ["random"] * (players - 1)}).json()
    path, times = f"games/{shown['id']}", []
    while not shown["result"]:
        body: dict[str, Any] = {"turn": shown["turn"]}
        if shown["choices"]:
            body["move"] = chance.choice(shown["choices"])["move"]
        started = time.perf_counter()
        shown = client.post(f"{path}/{'move' if 'move' in body else 'advance'}", json=body).json()
        times.append(1000 * (time.perf_counter() - started))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=5, help="of each kind, after one to warm up")
    games, chance = parser.parse_args().games, random.Random(0)
    server = web_server(GameApp(Menu(), seed=0).app())
    listener = listen(0)
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print("| game | players | moves | median ms | 99th percentile ms | slowest ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with httpx.Client(
        base_url=f"{address_of(listener)}api", timeout=300, trust_env=False
    ) as client:
        for game, players in TABLES.items():
            _, *measured = (times_in_a_game(client, game, chance) for _ in range(games + 1))
            times = np.concatenate(measured)
            figures = " | ".join(f"{ms:.0f}" for ms in np.percentile(times, [50, 99, 100]))
            print(f"| `{game}` | {players} | {len(times)} | {figures} |")


if __name__ == "__main__":
    main()
