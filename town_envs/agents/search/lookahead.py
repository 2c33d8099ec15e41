"""The evaluator that looks ahead with a network, and has it value the position that it reaches.

With a table, it also grows a tree. A node is a position as its mover sees it, so worlds that look
alike share one, and each seat learns there which of its moves pay it best.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.search.halving import Trial
from town_envs.core.chance import derive
from town_envs.core.compiling import State, compiled
from town_envs.core.outcome import write_returns
from town_envs.core.scratch import zeros
from town_envs.core.state import is_over
from town_envs.network.layers import Network, Work, drawn, likeliest

BRANCHES = 6
_DEEPEST = 128
_PROBES = 8
_LARGEST_TABLE = 1 << 18

NODE = np.dtype(
    [
        ("key", np.uint64),
        ("owner", np.int32),  # 1 + the decision that it belongs to
        ("mover", np.int16),
        ("count", np.int16),
        ("visits", np.float32),
        ("value", np.float32),  # the network's, for the mover
        ("action", np.int16, (BRANCHES,)),
        ("prior", np.float32, (BRANCHES,)),
        ("tries", np.float32, (BRANCHES,)),
        ("total", np.float32, (BRANCHES,)),
    ],
    align=True,
)


class Foresight(NamedTuple):
    depth: int  # the searching seat's decisions beyond the tree, of which the last is only valued
    sample: bool = False  # whether moves there are drawn from the policy, or are its likeliest
    exploration: float = 0.0  # in the tree, in units of reward; 0 for no tree


class Lookahead(NamedTuple):
    foresight: Foresight
    network: Network
    work: Work
    table: State
    sketch: State  # room for one state,
    words: np.ndarray  # and the same memory as numbers


def new_mind(
    foresight: Foresight, network: Network, work: Work, simulations: int, state: np.dtype
) -> Lookahead:
    size = min(1 << (2 * simulations).bit_length(), _LARGEST_TABLE) if foresight.exploration else 0
    sketch = np.zeros(1, state)
    return Lookahead(foresight, network, work, np.zeros(size, NODE), sketch, sketch.view(np.uint64))


@compiled
def world_keys(key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
    chance = derive(key, number)
    return chance, chance ^ np.uint64(1)


@compiled
def value_of(modules: Any, mind: Lookahead, trial: Trial, world: State, values: np.ndarray) -> None:
    rules, sight, reader = modules
    searcher, action, work = world.to_move, trial.action, mind.work
    nodes, branches = zeros(_DEEPEST, np.int32), zeros(_DEEPEST, np.int8)
    steps = moves_made = decisions = 0
    is_in_tree = len(mind.table) > 0
    while True:
        rules.play(world, action)
        write_returns(rules, world, values)
        moves_made += 1
        if is_over(world):
            break
        index = _find(rules, mind, world, trial.decision + 1) if is_in_tree else -1
        is_in_tree = index >= 0 and mind.table[index].count > 0 and steps + 1 < _DEEPEST
        if not is_in_tree:
            priors = work.priors[: reader.assess(sight, mind.network, world, work)]
            if index >= 0 and mind.table[index].count == 0:
                _grow(mind.table[index], world, work, len(priors), values)
            decisions += world.to_move == searcher
            if decisions >= mind.foresight.depth:
                for seat in range(world.num_players):
                    values[seat] += work.values[seat]
                break
            key = derive(trial.key, moves_made)
            action = work.actions[
                drawn(priors, key) if mind.foresight.sample else likeliest(priors)
            ]
            continue
        nodes[steps] = index
        branches[steps] = _most_urgent(mind.table[index], mind.foresight.exploration)
        action, steps = int(mind.table[index].action[branches[steps]]), steps + 1
    for step in range(steps):
        node = mind.table[nodes[step]]
        node.visits += 1
        node.tries[branches[step]] += 1
        node.total[branches[step]] += values[node.mover]


@compiled
def _find(rules: Any, mind: Lookahead, world: State, owner: int) -> int:
    """The node of this position, which is empty if it is new; or -1 if the table is full."""
    mind.sketch[0] = world
    seen = mind.sketch[0]
    seen.chance = 0  # Dealt again from one fixed chance, what is hidden tells nothing.
    rules.resample(seen, world.to_move)
    key = np.uint64(0)
    for word in mind.words:
        key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    for probe in range(_PROBES):
        index = (np.int64(key >> np.uint64(32)) + probe) & (len(mind.table) - 1)
        node = mind.table[index]
        if node.owner != owner:
            node.key, node.owner, node.count = key, owner, 0
        if node.key == key:
            return int(index)
    return -1


@compiled
def _grow(node: State, world: State, work: Work, count: int, paid: np.ndarray) -> None:
    node.mover, node.visits, node.count = world.to_move, 1, min(count, BRANCHES)
    node.value = paid[world.to_move] + work.values[world.to_move]
    taken = zeros(BRANCHES, np.int64)
    for branch in range(node.count):
        taken[branch] = move = likeliest(work.priors[:count])
        node.action[branch], node.prior[branch] = work.actions[move], work.priors[move]
        node.tries[branch] = node.total[branch] = 0
        work.priors[move] = -np.inf
    for branch in range(node.count):
        work.priors[taken[branch]] = node.prior[branch]


@compiled
def _most_urgent(node: State, exploration: float) -> int:
    """PUCT with a softened policy. An untried move is taken to be as good as its prior hints."""
    best, highest = 0, -np.inf
    for branch in range(node.count):
        prior = node.prior[branch]
        bonus = np.exp(prior / 2) * np.sqrt(node.visits) + prior / 8
        urgency = (node.total[branch] + node.value + exploration * bonus) / (1 + node.tries[branch])
        if urgency > highest:
            best, highest = branch, urgency
    return best
