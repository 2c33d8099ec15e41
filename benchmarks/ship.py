"""Add a run's last checkpoint to the shipped networks under a new name, with a model card.

town train town66 --out runs/town66 && python -m benchmarks.ship runs/town66 ppo-v1
"""

import argparse
import re
from pathlib import Path

import town_envs
from town_envs.arena.reports import with_interval
from town_envs.core.game import Ruleset
from town_envs.network.checkpoints import WEIGHTS, Checkpoint, write_checkpoint
from town_envs.network.finding import find_checkpoint
from town_envs.shipped import shipped_folder
from town_envs.system.files import drafting
from town_training.configs.reading import read_config
from town_training.configs.settings import Config
from town_training.configs.versions import with_versions
from town_training.runs.folders import RunFolder

SEED, GAMES = 2000, 3000

CARD = """\
# `{name}` for {game}

| | |
|---|---|
| command | `town train {config}` |
| algorithm | {algorithm} |
| seed | {seed} |
| steps | {steps:,} |
| processor time | {minutes:.0f} minutes |
| weights' SHA-256 | `{checksum}` |

Measured by `python -m benchmarks.ship`, with 95% intervals, on deals that played no part in
choosing the design or the checkpoint. Each row is also what
`town eval {agent} --game {game} --seed {deals}` gives with the row's settings.
[The leaderboards](../../../docs/reference/benchmarks.md) have the other agents.

| agent | against | players | games | mean return | games won |
|---|---|---|---|---|---|
{rows}
"""


def row(name: str, folder: Path, against: str | None, ruleset: Ruleset) -> str:
    result = town_envs.evaluate(
        folder, ruleset, against=against, games=GAMES, seed=SEED, quiet=True
    )
    mean = with_interval(result.mean, result.ci95, "+.3f" if against else ".2f")
    won = with_interval(result.win_rate, result.win_rate_ci95, ".1%") if against else ""
    return f"| {name} | {against or ''} | {ruleset.num_players} | {result.games} | {mean} | {won} |"


def shipped_config(made_by: Config) -> str:
    def same_run(config: Config) -> object:
        if config.start_from:
            config = config.completed(made_by.policy)
        return with_versions(config, made_by).resolved() | {"threads": None}

    for path in sorted(shipped_folder("configs").glob("*.yaml")):
        config = read_config(path)[0]
        starts_alike = (config.game, config.start_from) == (made_by.game, made_by.start_from)
        if starts_alike and same_run(config) == same_run(made_by):
            return path.stem
    raise ValueError("that run was not made by any config in configs/ as it stands")


def ship(run: Path, name: str) -> Path:
    checkpoint, config = find_checkpoint(run), RunFolder(run).config()
    game, described = checkpoint.ruleset.game, checkpoint.description
    folder = shipped_folder("checkpoints") / game.id / name
    if not re.fullmatch(r"(ppo|expert)-v\d+", name):
        raise ValueError(f"a pinned name is like ppo-v2, not {name}")
    if folder.exists():
        raise ValueError(f"{name} is already shipped for {game.id}: give the next version")
    if config is None or described.steps < config.total_timesteps:
        raise ValueError(f"{run} is not a finished run")
    command, agent = shipped_config(config), name + ":0" * name.startswith("expert")
    algorithm = "PPO" if config.algorithm == "ppo" else "expert iteration"
    with drafting(folder) as draft:
        write_checkpoint(draft, described, {WEIGHTS: checkpoint.weights()})
        opponents = [None] if game.is_solo else ["greedy-v0"]
        card = CARD.format(
            name=name,
            agent=agent,
            algorithm=algorithm + (f", from `{config.start_from}`" if config.start_from else ""),
            game=game.id,
            config=command,
            seed=described.seed,
            steps=described.steps,
            minutes=described.cpu_seconds / 60,
            checksum=Checkpoint.read(draft).checksum(),
            deals=SEED,
            rows="\n".join(
                row(agent, draft, one, ruleset) for one in opponents for ruleset in config.rulesets
            ),
        )
        (draft / "README.md").write_text(card, encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    arguments = parser.parse_args()
    try:
        print((ship(arguments.run, arguments.name) / "README.md").read_text(encoding="utf-8"))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
