"""MCTS with PUCT (Rosin, 2011; Silver and others, 2017), with a value for each seat.

A node is a position as the current player sees it. Determinizations that look the same to that
player therefore share a node, as in information set MCTS (Cowling, Powley and Whitehouse, 2012). A
simulation first follows the tree. Beyond the tree, it plays the moves with the highest priors.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.search import policy_rollouts
from town_envs.agents.search.sequential_halving import Modules, Simulation, flattened
from town_envs.agents.simple import best_rated_move
from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS, write_returns
from town_envs.core.state import is_over
from town_envs.jit import State, compiled
from town_envs.jit.stack import empty, zeros
from town_envs.network.layers import Work, argmax

BRANCHES = 6
_MAX_DEPTH = 256
_MAX_NODES = 1 << 17
_DECISION, _USED = range(2)

NODE = np.dtype(
    [
        ("key", np.uint64),
        ("slot", np.int32),
        ("expanded_in", np.int32),  # the number of the simulation that expanded the node
        ("mover", np.int16),
        ("count", np.int16),
        ("visits", np.float32),
        ("opponent_temperature", np.float32),
        ("value", np.float32, (MAX_SEATS,)),  # the network's value for each seat
        ("estimate", np.float32, (MAX_SEATS,)),
        ("action", np.int16, (BRANCHES,)),
        ("prior", np.float32, (BRANCHES,)),
        ("edge_visits", np.float32, (BRANCHES,)),
        ("child", np.int32, (BRANCHES,)),  # the child of a deterministic move that was tried, or -1
        ("q", np.float32, (BRANCHES, MAX_SEATS)),
    ],
    align=True,
)

world_keys = policy_rollouts.world_keys


class MctsSettings(NamedTuple):
    """The settings of MCTS. Values and temperatures are in units of reward.

    Attributes:
        depth: The number of decisions of the searching seat that a simulation reaches beyond the
            tree. At the last of these decisions, the simulation stops and takes the position's
            value.
        c_puct: The exploration constant of PUCT.
        prior_weight: The amount that one unit of log-prior adds to the initial Q of a move.
        prior_visits: The number of visits that the initial Q of a move counts as.
        temperature: The temperature of the softmax that averages the Q values of a node's moves
            into the node's estimate.
        value_weight: The weight of the network's value in a node's estimate.
        prior_flattening: How strongly `flattened` raises low priors.
        opponent_temperature: The factor by which `c_puct` and `temperature` are multiplied at an
            opponent's node.
        heuristic_log_prior: At an opponent's node, the log-prior of the heuristic's move is raised
            to at least this value.
    """

    depth: int
    c_puct: float
    prior_weight: float
    prior_visits: float
    temperature: float
    value_weight: float
    prior_flattening: float = 0.0
    opponent_temperature: float = 1.0
    heuristic_log_prior: float = -np.inf


class Tree(NamedTuple):
    settings: MctsSettings
    network: Any  # a compiled network or a `Mailbox`
    work: Work
    perfect_information: bool
    nodes: State
    slots: np.ndarray  # a hash table of indices into `nodes`, which is never cleared
    counts: np.ndarray
    key_state: State  # scratch space for one state
    words: np.ndarray  # the memory of `key_state`, viewed as uint64
    actions: np.ndarray  # scratch space for the heuristic's moves
    ratings: np.ndarray  # scratch space for the heuristic's ratings


def new_workspace(
    settings: MctsSettings, network: Any, work: Work, game: Game, simulations: int
) -> Tree:
    size = min(1 << (64 * simulations).bit_length(), _MAX_NODES)
    tables = np.empty(size, NODE), np.zeros(2 * size, np.int32), np.zeros(2, np.int64)
    key_state, perfect_information = np.zeros(1, game.rules.STATE), not game.observation.HIDDEN.size
    scratch = key_state, key_state.view(np.uint64), work.actions.copy(), work.priors.copy()
    return Tree(settings, network, work, perfect_information, *tables, *scratch)


@compiled
def value_of(
    modules: Modules, workspace: Tree, simulation: Simulation, world: State, values: np.ndarray
) -> bool:
    rules, inputs, architecture = modules.rules, modules.inputs, modules.architecture
    if workspace.counts[_DECISION] != simulation.decision:
        workspace.counts[_DECISION], workspace.counts[_USED] = simulation.decision, 0
    searcher, action, steps, decisions = world.to_move, simulation.action, 0, 0
    path, branches = empty(_MAX_DEPTH, np.int32), empty(_MAX_DEPTH, np.int8)
    is_deterministic = empty(_MAX_DEPTH, np.bool_)  # whether each move has only one result
    while True:
        rng_key = world.rng_key
        rules.play(world, action)
        is_deterministic[steps] = workspace.perfect_information and world.rng_key == rng_key
        write_returns(rules, world, values)
        if is_over(world):
            break
        known = workspace.nodes[path[steps - 1]].child[branches[steps - 1]] if steps else -1
        path[steps] = known if known >= 0 else _find(rules, workspace, world)
        node, is_full = workspace.nodes[path[steps]], path[steps] + 1 == len(workspace.nodes)
        if steps and is_deterministic[steps] and not is_full:
            workspace.nodes[path[steps - 1]].child[branches[steps - 1]] = path[steps]
        if node.count == 0:
            count = architecture.policy_and_value(inputs, workspace.network, world, workspace.work)
            if count == 0:  # The network has not answered yet, so this simulation will be repeated.
                values[searcher] = np.nan
                return False
            if world.to_move != searcher and workspace.settings.heuristic_log_prior > -np.inf:
                _raise_heuristic_prior(modules.tactics, workspace, world, simulation.key, count)
            _expand(node, world, workspace.work, count, values, workspace.settings.prior_flattening)
            node.opponent_temperature = (
                1 if world.to_move == searcher else workspace.settings.opponent_temperature
            )
            node.expanded_in = simulation.number
        decisions += node.expanded_in == simulation.number and world.to_move == searcher
        if decisions >= workspace.settings.depth or is_full or steps + 1 == _MAX_DEPTH:
            for seat in range(world.num_players):
                values[seat] = node.estimate[seat]
            break
        branches[steps] = _select(node, workspace.settings)
        action, steps = int(node.action[branches[steps]]), steps + 1
    for step in range(steps - 1, -1, -1):
        node = workspace.nodes[path[step]]
        _update_edge(node, branches[step], is_deterministic[step + 1], values[: world.num_players])
        _back_up(node, workspace.settings, is_deterministic[step], values[: world.num_players])
    return bool(is_deterministic[0])


@compiled
def _find(rules: Any, workspace: Tree, world: State) -> int:
    """Return the index of this position's node. A new node has no branches.

    When the tree is full, every new position reuses the last node.
    """
    workspace.key_state[0] = world
    seen = workspace.key_state[0]
    # Resampling with a fixed key makes the hash independent of the hidden information.
    seen.rng_key = 0
    rules.resample(seen, world.to_move)
    key = np.uint64(0)
    for word in workspace.words:
        key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    slot = np.int64(key >> np.uint64(32))
    while True:
        slot = (slot + 1) & (len(workspace.slots) - 1)
        index = np.int64(workspace.slots[slot])
        if index >= workspace.counts[_USED] or workspace.nodes[index].slot != slot:
            index = workspace.slots[slot] = workspace.counts[_USED]
            workspace.counts[_USED] += index + 1 < len(workspace.nodes)
            node = workspace.nodes[index]
            node.key, node.slot, node.count = key, slot, 0
        if workspace.nodes[index].key == key:
            return int(index)


@compiled
def _raise_heuristic_prior(
    tactics: Any, workspace: Tree, world: State, key: np.uint64, count: int
) -> None:
    action = best_rated_move(tactics, world, key, workspace.actions, workspace.ratings)
    for move in range(count):
        if workspace.work.actions[move] == action:
            workspace.work.priors[move] = max(
                workspace.work.priors[move], workspace.settings.heuristic_log_prior
            )


@compiled
def _expand(
    node: State,
    world: State,
    work: Work,
    count: int,
    cumulative_reward: np.ndarray,
    prior_flattening: float,
) -> None:
    node.mover, node.visits, node.count = world.to_move, 0, min(count, BRANCHES)
    for seat in range(world.num_players):
        node.value[seat] = node.estimate[seat] = cumulative_reward[seat] + work.values[seat]
    for branch in range(node.count):
        move = argmax(work.priors[:count])
        node.action[branch] = work.actions[move]
        node.prior[branch] = flattened(work.priors[move], prior_flattening)
        node.edge_visits[branch], node.child[branch], work.priors[move] = 0, -1, -np.inf
        for seat in range(MAX_SEATS):
            node.q[branch, seat] = 0


@compiled
def _q_value(node: State, branch: int, settings: MctsSettings) -> float:
    """Return a move's value for the seat that makes it.

    An unvisited move is valued by its prior.
    """
    value = node.value[node.mover] + settings.prior_weight * (node.prior[branch] - node.prior[0])
    found = node.edge_visits[branch] * node.q[branch, node.mover]
    return float(
        (found + settings.prior_visits * value) / (node.edge_visits[branch] + settings.prior_visits)
    )


@compiled
def _select(node: State, settings: MctsSettings) -> int:
    """Choose a branch by PUCT, using the square roots of the prior probabilities."""
    best, highest = 0, -np.inf
    for branch in range(node.count if node.visits else 0):
        bonus = np.sqrt(np.exp(node.prior[branch]) * node.visits) / (1 + node.edge_visits[branch])
        puct = (
            _q_value(node, branch, settings) + node.opponent_temperature * settings.c_puct * bonus
        )
        if puct > highest:
            best, highest = branch, puct
    return best


@compiled
def _update_edge(node: State, branch: int, is_deterministic: bool, values: np.ndarray) -> None:
    node.visits += 1
    node.edge_visits[branch] += 1
    share = 1 if is_deterministic else 1 / node.edge_visits[branch]
    for seat in range(len(values)):
        node.q[branch, seat] += share * (values[seat] - node.q[branch, seat])


@compiled
def _back_up(
    node: State, settings: MctsSettings, is_deterministic: bool, values: np.ndarray
) -> None:
    """Update a node's estimate, and write to `values` the sample for the move that led to it.

    If that move is deterministic, the sample is the new estimate. Otherwise the sample is the
    increase in `visits * estimate`. The mean of the move's samples then weights the estimate of
    each resulting position by how often that position occurs.
    """
    best, weights, total_weight = -np.inf, zeros(BRANCHES, np.float64), 0.0
    for branch in range(node.count):
        weights[branch] = _q_value(node, branch, settings) if node.edge_visits[branch] else -np.inf
        best = max(best, weights[branch])
    for branch in range(node.count):
        lag = (best - weights[branch]) / (node.opponent_temperature * settings.temperature)
        weights[branch] = node.edge_visits[branch] * np.exp(-lag)
        total_weight += weights[branch]
    for seat in range(len(values)):
        estimate = settings.value_weight * node.value[seat]
        for branch in range(node.count):
            estimate += weights[branch] * node.q[branch, seat]
        estimate /= total_weight + settings.value_weight
        earlier = 0 if is_deterministic else node.visits - 1
        values[seat] = estimate + earlier * (estimate - node.estimate[seat])
        node.estimate[seat] = estimate
