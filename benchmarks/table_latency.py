"""Time how long `town play` takes to answer a move over HTTP: python benchmarks/table_latency.py

The opponents are `random`, so the times measure the server and not the opponents' thinking.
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

NUM_PLAYERS = {"town66-v0": 4, "town66_solo-v0": 1, "town_builders-v0": 5}


def move_times(client: httpx.Client, game: str, rng: random.Random) -> list[float]:
    players = NUM_PLAYERS[game]
    setup = {"game": game, "players": players, "seat": 0, "name": ""}
    shown = client.post("games", json=setup | {"opponents": ["random"] * (players - 1)}).json()
    path, times = f"games/{shown['id']}", []
    while not shown["result"]:
        body: dict[str, Any] = {"turn": shown["turn"]}
        if shown["choices"]:
            body["move"] = rng.choice(shown["choices"])["move"]
        started = time.perf_counter()
        shown = client.post(f"{path}/{'move' if 'move' in body else 'advance'}", json=body).json()
        times.append(1000 * (time.perf_counter() - started))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=5, help="timed games of each kind")
    games, rng = parser.parse_args().games, random.Random(0)
    server = web_server(GameApp(Menu(), seed=0).app())
    listener = listen(0)
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print("| game | players | moves | median ms | 99th percentile ms | slowest ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with httpx.Client(
        base_url=f"{address_of(listener)}api", timeout=300, trust_env=False
    ) as client:
        for game, players in NUM_PLAYERS.items():
            _, *measured = (move_times(client, game, rng) for _ in range(games + 1))
            times = np.concatenate(measured)
            figures = " | ".join(f"{ms:.0f}" for ms in np.percentile(times, [50, 99, 100]))
            print(f"| `{game}` | {players} | {len(times)} | {figures} |")


if __name__ == "__main__":
    main()
