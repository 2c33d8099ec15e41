"""Make a run's last checkpoint the shipped one, measure it, and write its card.

town train town66 --out runs/town66 && python -m benchmarks.ship runs/town66 [--workers N]
"""

import argparse
import shutil
from pathlib import Path

import town_envs
from town_envs.arena.reports import with_interval
from town_envs.core.game import Ruleset
from town_envs.shipped import shipped_folder
from town_training.agents import agent_for
from town_training.configs.settings import read_config
from town_training.runs.checkpoints import DESCRIPTION, WEIGHTS
from town_training.runs.folders import CONFIG, find_checkpoint
from town_training.runs.logs import read_progress

SEED = 2000
GAMES_BETWEEN_QUICK_AGENTS, GAMES_WITH_EXPERT, GAMES_AGAINST_SEARCH = 6000, 300, 120

CARD = """\
# `ppo-v0` for {game}

| | |
|---|---|
| command | `town train {name}` |
| seed | {seed} |
| steps | {steps:,} |
| time | {minutes:.0f} minutes of one core |
| of which stepping the games | {games_share:.0%} |
| of which the opponents' thinking | {opponents_share:.0%} |

Measured by `python -m benchmarks.ship RUN`, with 95% intervals, on deals that played no part in
choosing the design or the checkpoint. Each row is also what
`town eval AGENT --game {name} --seed {deals}` gives with the row's settings.

| agent | against | players | games | mean return | games won |
|---|---|---|---|---|---|
{rows}
"""


def row(name: str, against: str | None, table: Ruleset, games: int, workers: int) -> str:
    opponent = against and agent_for(against, table)
    result = town_envs.evaluate(
        agent_for(name, table), table, against=opponent, games=games, seed=SEED, workers=workers
    )
    mean = with_interval(result.mean, result.ci95, "+.3f" if against else ".2f")
    won = with_interval(result.win_rate, result.win_rate_ci95, ".1%") if against else ""
    line = f"| {name} | {against or ''} | {table.num_players} | {result.games} | {mean} | {won} |"
    print(line, flush=True)
    return line


def pairings(tables: list[Ruleset]) -> list[tuple[str, str | None, Ruleset, int]]:
    if tables[0].game.is_solo:
        return [("ppo", None, tables[0], GAMES_BETWEEN_QUICK_AGENTS)]
    games = dict.fromkeys(("random", "greedy"), GAMES_BETWEEN_QUICK_AGENTS)
    games["search"] = GAMES_AGAINST_SEARCH
    return [
        *(("ppo", against, table, games[against]) for against in games for table in tables),
        *(("expert", against, tables[0], GAMES_WITH_EXPERT) for against in ("ppo", "search")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    checkpoint, config = find_checkpoint(arguments.run), read_config(arguments.run / CONFIG)[0]
    game, described = checkpoint.ruleset.game, checkpoint.description
    if config.resolved() != read_config(game.name)[0].resolved():
        parser.error(f"that run was not made by configs/{game.name}.yaml as it stands")
    folder = shipped_folder("checkpoints") / game.id
    folder.mkdir(exist_ok=True)
    for name in DESCRIPTION, WEIGHTS:
        shutil.copyfile(checkpoint.folder / name, folder / name)
    log = read_progress(arguments.run)
    card = CARD.format(
        game=game.id,
        name=game.name,
        seed=described.seed,
        steps=described.steps,
        minutes=described.cpu_seconds / 60,
        games_share=sum(line["time/games_share"] for line in log) / len(log),
        opponents_share=sum(line["time/opponents_share"] for line in log) / len(log),
        deals=SEED,
        rows="\n".join(row(*pairing, arguments.workers) for pairing in pairings(config.tables)),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")


if __name__ == "__main__":
    main()
