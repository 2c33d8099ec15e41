"""Games that pin each released player's moves.

If one changes, results published under that name no longer mean the same. Leave the released
version as it is and register the change under a new one. Then add the new name to `AGENTS` and
run `python -m tests.golden.players`, which stores only what is missing.
"""

import json
from pathlib import Path

import town_envs
from town_envs.agents import make_agent

STORE = Path(__file__).with_name("players.jsonl")
AGENTS = ["random-v0", "greedy-v0", "search-v0", "search-v0:40", "ppo-v0", "expert-v0"]
AGENTS += ["ppo-v1", "expert-v1", "expert-v2"]
SETUPS = [
    ("town66-v0", {}),
    ("town66-v0", {"num_players": 4, "max_exchanges": 1, "reward": "win"}),
    ("town66_solo-v0", {}),
    ("town66_solo-v0", {"flips": 4}),
    ("town_builders-v0", {}),
    ("town_builders-v0", {"num_players": 5, "colours": 4, "row_vp": [1, 2, 4, 7, 11]}),
]
PLANS = [
    (player, game, options)
    for player in AGENTS
    for game, options in SETUPS
    if not (options and player == "search-v0")
]


def seated(player, game, options):
    """One game, and a seeded player for all its seats."""
    games = town_envs.batch(game, 1, seed=11, **options)
    games.reset()
    return games, make_agent(player, seed=5)


def play(*plan):
    (games, agent), actions = seated(*plan), []
    while True:
        actions.append(int(agent.act_batch(games)[0]))
        if games.step(actions[-1:]).terminated[0]:
            return actions


def stored():
    entries = map(json.loads, STORE.read_text().splitlines())
    return {json.dumps(entry["plan"]): entry["actions"] for entry in entries}


def store_missing():
    STORE.touch()
    for plan in PLANS:
        if json.dumps(plan) not in stored():
            with STORE.open("a") as file:
                print(json.dumps({"plan": plan, "actions": play(*plan)}), file=file)


if __name__ == "__main__":
    store_missing()
