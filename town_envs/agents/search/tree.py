"""The evaluator that grows a tree of every position that the network has valued.

A node is a position as its mover sees it, so worlds that look alike share one, and each seat learns
there which of its moves pay it best. A simulation follows the tree, and goes on beyond it by the
moves with the highest priors.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.search import lookahead
from town_envs.agents.search.halving import Modules, Trial, humbled
from town_envs.agents.simple import best_rated_move
from town_envs.core.compiling import State, compiled
from town_envs.core.game import Game
from town_envs.core.outcome import MOST_SEATS, write_returns
from town_envs.core.scratch import room, zeros
from town_envs.core.state import is_over
from town_envs.network.layers import Network, Work, likeliest

BRANCHES = 6
_DEEPEST = 256
_MOST_NODES = 1 << 17
_DECISION, _USED = range(2)

NODE = np.dtype(
    [
        ("key", np.uint64),
        ("slot", np.int32),
        ("mover", np.int16),
        ("count", np.int16),
        ("visits", np.float32),
        ("whim", np.float32),
        ("guess", np.float32, (MOST_SEATS,)),  # the network's
        ("estimate", np.float32, (MOST_SEATS,)),
        ("action", np.int16, (BRANCHES,)),
        ("prior", np.float32, (BRANCHES,)),
        ("tries", np.float32, (BRANCHES,)),
        ("child", np.int32, (BRANCHES,)),  # once a certain move has been tried, or else -1
        ("found", np.float32, (BRANCHES, MOST_SEATS)),
    ],
    align=True,
)

world_keys = lookahead.world_keys


class Growth(NamedTuple):
    """The fractions are in units of reward."""

    depth: int  # the searching seat's decisions beyond the tree, of which the last is only valued
    exploration: float
    doubt: float  # the worth of a unit of prior
    patience: float  # the tries that the network's guess at a move counts for
    temperature: float  # of the weights with which a node's estimate mixes its moves
    anchor: float  # the weight of the network's guess in that mix
    humility: float = 0.0  # with which priors are `humbled`
    whim: float = 1.0  # scales a rival's exploration and temperature, so it heeds values less
    thumb: float = -np.inf  # the least prior of the move that a rival's rule of thumb would make


class Tree(NamedTuple):
    growth: Growth
    network: Network
    work: Work
    sees_all: bool
    nodes: State
    slots: np.ndarray  # a hash table of indices into `nodes`, which is never cleared
    counts: np.ndarray
    sketch: State  # room for one state,
    words: np.ndarray  # and the same memory as numbers
    actions: np.ndarray  # room for the rule of thumb's moves,
    ratings: np.ndarray  # and for its ratings


def new_mind(growth: Growth, network: Network, work: Work, game: Game, simulations: int) -> Tree:
    size = min(1 << (64 * simulations).bit_length(), _MOST_NODES)
    tables = np.empty(size, NODE), np.zeros(2 * size, np.int32), np.zeros(2, np.int64)
    sketch, sees_all = np.zeros(1, game.rules.STATE), not game.observation.HIDDEN.size
    scratch = sketch, sketch.view(np.uint64), work.actions.copy(), work.priors.copy()
    return Tree(growth, network, work, sees_all, *tables, *scratch)


@compiled
def value_of(modules: Modules, mind: Tree, trial: Trial, world: State, values: np.ndarray) -> bool:
    rules, sight, reader = modules.rules, modules.sight, modules.reader
    if mind.counts[_DECISION] != trial.decision:
        mind.counts[_DECISION], mind.counts[_USED] = trial.decision, 0
    searcher, action, steps, decisions = world.to_move, trial.action, 0, 0
    path, branches = room(_DEEPEST, np.int32), room(_DEEPEST, np.int8)
    is_certain = room(_DEEPEST, np.bool_)  # whether each move can lead to one position only
    while True:
        chance = world.chance
        rules.play(world, action)
        is_certain[steps] = mind.sees_all and world.chance == chance
        write_returns(rules, world, values)
        if is_over(world):
            break
        known = mind.nodes[path[steps - 1]].child[branches[steps - 1]] if steps else -1
        path[steps] = known if known >= 0 else _find(rules, mind, world)
        node, is_full = mind.nodes[path[steps]], path[steps] + 1 == len(mind.nodes)
        if steps and is_certain[steps] and not is_full:
            mind.nodes[path[steps - 1]].child[branches[steps - 1]] = path[steps]
        if node.count == 0:
            count = reader.assess(sight, mind.network, world, mind.work)
            if world.to_move != searcher and mind.growth.thumb > -np.inf:
                _allow_for_thumb(modules.tactics, mind, world, trial.key, count)
            _grow(node, world, mind.work, count, values, mind.growth.humility)
            node.whim = 1 if world.to_move == searcher else mind.growth.whim
            decisions += world.to_move == searcher
        if decisions >= mind.growth.depth or is_full or steps + 1 == _DEEPEST:
            for seat in range(world.num_players):
                values[seat] = node.estimate[seat]
            break
        branches[steps] = _most_urgent(node, mind.growth)
        action, steps = int(node.action[branches[steps]]), steps + 1
    for step in range(steps - 1, -1, -1):
        node = mind.nodes[path[step]]
        _record(node, branches[step], is_certain[step + 1], values[: world.num_players])
        _reckon(node, mind.growth, is_certain[step], values[: world.num_players])
    return bool(is_certain[0])


@compiled
def _find(rules: Any, mind: Tree, world: State) -> int:
    """The node of this position, which has no branches if it is new.

    A full tree lends its last node to each new position in turn.
    """
    mind.sketch[0] = world
    seen = mind.sketch[0]
    seen.chance = 0  # Dealt again from one fixed chance, what is hidden tells nothing.
    rules.resample(seen, world.to_move)
    key = np.uint64(0)
    for word in mind.words:
        key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    slot = np.int64(key >> np.uint64(32))
    while True:
        slot = (slot + 1) & (len(mind.slots) - 1)
        index = np.int64(mind.slots[slot])
        if index >= mind.counts[_USED] or mind.nodes[index].slot != slot:
            index = mind.slots[slot] = mind.counts[_USED]
            mind.counts[_USED] += index + 1 < len(mind.nodes)
            node = mind.nodes[index]
            node.key, node.slot, node.count = key, slot, 0
        if mind.nodes[index].key == key:
            return int(index)


@compiled
def _allow_for_thumb(tactics: Any, mind: Tree, world: State, key: np.uint64, count: int) -> None:
    action = best_rated_move(tactics, world, key, mind.actions, mind.ratings)
    for move in range(count):
        if mind.work.actions[move] == action:
            mind.work.priors[move] = max(mind.work.priors[move], mind.growth.thumb)


@compiled
def _grow(
    node: State, world: State, work: Work, count: int, paid: np.ndarray, humility: float
) -> None:
    node.mover, node.visits, node.count = world.to_move, 0, min(count, BRANCHES)
    for seat in range(world.num_players):
        node.guess[seat] = node.estimate[seat] = paid[seat] + work.values[seat]
    for branch in range(node.count):
        move = likeliest(work.priors[:count])
        node.action[branch] = work.actions[move]
        node.prior[branch] = humbled(work.priors[move], humility)
        node.tries[branch], node.child[branch], work.priors[move] = 0, -1, -np.inf
        for seat in range(MOST_SEATS):
            node.found[branch, seat] = 0


@compiled
def _promise(node: State, branch: int, growth: Growth) -> float:
    """What a move is worth to its mover. An untried one is as good as its prior hints."""
    guess = node.guess[node.mover] + growth.doubt * (node.prior[branch] - node.prior[0])
    found = node.tries[branch] * node.found[branch, node.mover]
    return float((found + growth.patience * guess) / (node.tries[branch] + growth.patience))


@compiled
def _most_urgent(node: State, growth: Growth) -> int:
    """PUCT with a softened policy."""
    best, highest = 0, -np.inf
    for branch in range(node.count if node.visits else 0):
        bonus = np.sqrt(np.exp(node.prior[branch]) * node.visits) / (1 + node.tries[branch])
        urgency = _promise(node, branch, growth) + node.whim * growth.exploration * bonus
        if urgency > highest:
            best, highest = branch, urgency
    return best


@compiled
def _record(node: State, branch: int, is_certain: bool, values: np.ndarray) -> None:
    node.visits += 1
    node.tries[branch] += 1
    share = 1 if is_certain else 1 / node.tries[branch]
    for seat in range(len(values)):
        node.found[branch, seat] += share * (values[seat] - node.found[branch, seat])


@compiled
def _reckon(node: State, growth: Growth, is_certain: bool, values: np.ndarray) -> None:
    """Renew a node's estimate, and leave in `values` what to tell the move that led to it.

    After a certain move that is the estimate. Otherwise it is what the estimates of all the visits
    have gained together, so that their mean weighs each position by how often it comes up.
    """
    best, weights, whole = -np.inf, zeros(BRANCHES, np.float64), 0.0
    for branch in range(node.count):
        weights[branch] = _promise(node, branch, growth) if node.tries[branch] else -np.inf
        best = max(best, weights[branch])
    for branch in range(node.count):
        lag = (best - weights[branch]) / (node.whim * growth.temperature)
        weights[branch] = node.tries[branch] * np.exp(-lag)
        whole += weights[branch]
    for seat in range(len(values)):
        estimate = growth.anchor * node.guess[seat]
        for branch in range(node.count):
            estimate += weights[branch] * node.found[branch, seat]
        estimate /= whole + growth.anchor
        earlier = 0 if is_certain else node.visits - 1
        values[seat] = estimate + earlier * (estimate - node.estimate[seat])
        node.estimate[seat] = estimate
