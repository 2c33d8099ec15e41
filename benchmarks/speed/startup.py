"""Seconds from starting Python to the end of the first step."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.report import table

_BASELINE = """
import gymnasium, numba, pettingzoo
assert numba.njit(lambda number: number + 1, cache=True)(1) == 2
"""
_AEC = """
from town_envs import {game}_v0
env = {game}_v0.env()
env.reset(seed=0)
env.step(env.last()[0]["action_mask"].argmax())
"""
_GYMNASIUM = """
import gymnasium
env = gymnasium.make("town_envs:Town66Solo-v0")
env.step(env.reset(seed=0)[1]["action_mask"].argmax())
"""
_BATCH = """
import town_envs
games = town_envs.batch("{game}", 1024, seed=0)
games.reset()
games.step(games.sample_actions())
"""


def startup(plan: Plan) -> str:
    programs = {}
    for game in plan.games:
        single = ("`gymnasium.make`", _GYMNASIUM) if game == "town66_solo" else ("AEC", _AEC)
        for path, program in single, ("`batch`", _BATCH):
            programs[path, GAMES[game]] = program.format(game=game)

    with tempfile.TemporaryDirectory() as folder:
        scripts = []
        for number, program in enumerate([_BASELINE, *programs.values()]):
            scripts.append(Path(folder, f"first_step_{number}.py"))
            scripts[-1].write_text(program)
        _, *cold = map(_seconds, scripts)
        rounds = [list(map(_seconds, scripts)) for _ in range(min(plan.rounds, 5))]
    baseline, *warm = map(statistics.median, zip(*rounds, strict=True))

    rows = [
        [*names, f"{first:.1f} s", f"{later:.2f} s"]
        for names, first, later in zip(programs, cold, warm, strict=True)
    ]
    header = "path", "game", "cold", "warm"
    return f"{table(header, rows)}\n\nThe baseline took {baseline:.2f} s."


def _seconds(script: Path) -> float:
    """Each script has a cache of its own, which is empty when it first runs."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(script.with_suffix(".cache"))}
    start = time.perf_counter()
    subprocess.run([sys.executable, script], env=environment, check=True)
    return time.perf_counter() - start
