"""A beam search that SEES THE HIDDEN STACKS, on the solo benchmark's deals.

The result is not a valid benchmark entry. The result shows how many tiles an agent loses by not
knowing the stacks. Every move sequence that the search finds is replayed with legality checks.

    python -m benchmarks.solo_beam --deals 500
"""

import json
import time
from typing import Annotated

import numpy as np
import typer

from town_envs.arena.benchmark.solo import DEALS, RULESET, Benchmark, summarise
from town_envs.arena.benchmark.suites import SOLO
from town_envs.core.game import Game
from town_envs.core.rng import derive
from town_envs.core.state import is_legal, is_over, list_moves
from town_envs.core.states import States
from town_envs.games.tiles.town import SIDE
from town_envs.games.town66_solo.rules import ACTIONS, FLIP, PLACE_DOWN
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.stack import copy_of, zeros
from town_envs.parallel.executor import open_executor

NO_FLIP = -1
DEALS_PER_CHUNK = 10

# A step adds one tile to a town in the beam. The step is an optional flip, followed by a placement.
STEP = np.dtype(
    [
        ("parent", np.int64),
        ("flip", np.int64),
        ("placement", np.int64),
        ("rating", np.float64),
        ("town", np.uint64),
    ]
)


@compiled
def _is_needed(before: State, flip: int, placement: int) -> bool:
    """Return whether a step is worth trying.

    A flip can always be delayed, so a flip is tried only if it makes the placement legal. A
    face-down placement is tried only if the same face-up placement is illegal.
    """
    if flip != NO_FLIP:
        return placement < PLACE_DOWN and not is_legal(before, placement)
    return placement < PLACE_DOWN or (
        placement < FLIP and not is_legal(before, placement - PLACE_DOWN)
    )


@compiled
def _town_key(state: State) -> np.uint64:
    key = derive(np.uint64(0), state.face_down)
    for kind in range(SIDE):
        key = derive(derive(key, state.with_colour[kind]), state.with_shape[kind])
    return key


@kernel
def _list_steps(game: Game) -> Kernel:
    rules, tactics = game.rules, game.module("tactics")

    def list_steps(beam: State, steps: State) -> int:
        actions, rating, count = zeros(ACTIONS, np.int64), zeros(1, np.float64), 0
        for parent in range(len(beam)):
            for choice in range(FLIP - 1, ACTIONS):
                flip = NO_FLIP if choice < FLIP else choice
                if flip != NO_FLIP and not is_legal(beam[parent], flip):
                    continue
                flipped = copy_of(beam[parent])
                if flip != NO_FLIP:
                    rules.play(flipped, flip)
                for i in range(list_moves(flipped, actions)):
                    if count < len(steps) and _is_needed(beam[parent], flip, actions[i]):
                        # When a placement is the only move given, the heuristic rates it by the
                        # resulting town.
                        tactics.rate_moves(flipped, actions[i : i + 1], rating)
                        after = copy_of(flipped)
                        rules.play(after, actions[i])
                        step = steps[count]
                        step.parent, step.flip, step.placement = parent, flip, actions[i]
                        step.rating = -np.inf if is_over(after) else rating[0]
                        step.town = _town_key(after)
                        count += 1
        return count

    return list_steps


@kernel
def _take_steps(game: Game) -> Kernel:
    rules = game.rules

    def take_steps(beam: State, steps: State) -> None:
        for i in range(len(beam)):
            if steps[i].flip != NO_FLIP:
                rules.play(beam[i], steps[i].flip)
            rules.play(beam[i], steps[i].placement)

    return take_steps


def best_line(start: States, width: int) -> list[int]:
    """Return the longest move sequence found, keeping the `width` best towns of each size."""
    beam, history, room = start.records, [], np.empty(width * ACTIONS, STEP)
    while count := _list_steps(start.game)(beam, room):
        _, different = np.unique(room["town"][:count], return_index=True)
        best = np.argsort(-room["rating"][different], kind="stable")[:width]
        history.append(steps := room[different[best]])
        beam = beam.take(steps["parent"])
        _take_steps(start.game)(beam, steps)
    backwards, index = [], 0
    for steps in reversed(history):
        index, flip, placement = steps[["parent", "flip", "placement"]][index].item()
        backwards += [placement] if flip == NO_FLIP else [placement, flip]
    return backwards[::-1]


def _play(chunk: tuple[range, int]) -> tuple[list[int], float]:
    deals, width = chunk
    game, row, scores, seconds = States(RULESET, 1), np.arange(1), [], 0.0
    for key in SOLO.deals(deals).keys:
        game.deal(row, np.array([key]))
        if not scores:
            best_line(game, 1)  # Compile first, so that compilation is not timed.
        began = time.perf_counter()
        line = best_line(game, width)
        seconds += time.perf_counter() - began
        for action in line:
            game.play(row, np.array([action]))
        scores.append(int(game.results(row).scores[0, 0]))
    return scores, seconds


def run(deals: int, width: int, workers: int = 1) -> Benchmark:
    chunks = [
        (range(deals)[first : first + DEALS_PER_CHUNK], width)
        for first in range(0, deals, DEALS_PER_CHUNK)
    ]
    with open_executor(workers) as executor:
        scores, seconds = zip(*executor.map(_play, chunks, label="beam"), strict=True)
    name = f"beam search of width {width} (NOT AN ENTRY: it sees the stacks)"
    return summarise(name, np.concatenate(scores), sum(seconds))


def main(
    deals: Annotated[int, typer.Option(min=1, max=DEALS)] = DEALS,
    width: Annotated[int, typer.Option(min=1, max=100_000)] = 1000,
    workers: Annotated[int, typer.Option(min=1)] = 1,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Play the benchmark's first deals with a search that sees the stacks."""
    result = run(deals, width, workers)
    print(json.dumps(result.to_dict()) if as_json else result)


if __name__ == "__main__":
    # Import this module by its real name, so that workers can import it and its compiled code.
    from benchmarks import solo_beam

    typer.run(solo_beam.main)
