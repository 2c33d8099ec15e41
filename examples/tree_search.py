"""Tree search in many games at once, and a small network that learns from the search by self-play.

Each simulation copies the real games into a second batch, and deals their hidden tiles again. The
search therefore never sees hidden information. A node of the tree stands for a sequence of actions,
and is shared by all deals.

    python examples/tree_search.py --game town66 --rounds 30
"""

import argparse

import numpy as np
import torch
from torch import nn

import town_envs

EXPLORATION = 1.0
VALUE_SCALE = 6.0  # how strongly a move's mean result in the search shifts the move's logit
NO_CHILD = 0  # Node 0 is the root, which is never a child.


class Network(nn.Module):
    def __init__(self, observed: int, actions: int, seats: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(observed, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()
        )
        self.policy, self.value = nn.Linear(64, actions), nn.Linear(64, seats)

    def forward(self, observations: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits, and each seat's expected result, starting with the current player."""
        hidden = self.body(torch.from_numpy(observations))
        return self.policy(hidden), self.value(hidden).tanh()

    @torch.no_grad()
    def estimate(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, values = self(observations)
        return logits.numpy(), values.numpy()

    def play(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Sample moves from the policy without search, as an agent for `town_envs.evaluate`.

        Always playing the most likely move would understate the network's strength. An undecided
        network spreads the probability of discarding over four tiles, so `keep` would always be the
        most likely single move.
        """
        weights = softmax(self.estimate(observations)[0], masks)
        return torch.multinomial(torch.from_numpy(weights), 1)[:, 0].numpy()


def softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return torch.from_numpy(np.where(masks, logits, -1e9)).softmax(1).numpy()


def rotated(by_seat: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Rotate each row of `[games, seats]` so that the row starts with seat number `steps[row]`."""
    seats = by_seat.shape[1]
    return np.take_along_axis(by_seat, (np.arange(seats) + steps[:, None]) % seats, axis=1)


def search(
    games: town_envs.batch, worlds: town_envs.batch, network: Network, simulations: int, seed: int
) -> np.ndarray:
    """Return the network's probabilities `[games, actions]`, shifted toward moves that did well."""
    saved = games.snapshot()
    root = worlds.restore(saved)
    rows, shape = np.arange(len(saved)), (len(saved), simulations + 1, root.action_mask.shape[1])
    logits, visits, totals = (np.zeros(shape, np.float32) for _ in range(3))
    children, expected = np.full(shape, NO_CHILD, np.int16), np.zeros(shape[:2], np.float32)
    logits[:, 0], values = network.estimate(root.observation)
    expected[:, 0] = values[:, 0]

    def mean_results(at: tuple[np.ndarray, np.ndarray | int]) -> np.ndarray:
        """Return each move's mean result for the current player, or the node's value if untried."""
        tried = visits[at]
        return np.where(tried > 0, totals[at] / np.maximum(tried, 1), expected[at][:, None])

    for new_node in range(1, simulations + 1):
        step = worlds.restore(saved)
        worlds.resample(seed * simulations + new_node)
        nodes, descending = np.zeros_like(rows), ~step.terminated
        path, results = [], np.zeros_like(step.rewards)
        while descending.any():
            live = rows[descending]
            at, masks = (live, nodes[live]), step.action_mask[live]
            bonus = np.sqrt(1 + visits[at].sum(axis=1, keepdims=True)) / (1 + visits[at])
            scores = mean_results(at) + EXPLORATION * softmax(logits[at], masks) * bonus
            actions = np.zeros_like(rows)
            actions[live] = np.where(masks, scores, -np.inf).argmax(axis=1)
            edges = (*at, actions[live])
            path.append((edges, step.to_move[live]))

            step = worlds.step(actions, active=descending)
            results += step.rewards
            is_new = children[edges] == NO_CHILD
            nodes[live] = children[edges] = np.where(
                is_new & ~step.terminated[live], new_node, children[edges]
            )
            descending[live] = ~is_new & ~step.terminated[live]

        logits[:, new_node], values = network.estimate(step.observation)
        expected[:, new_node] = values[:, 0]
        results += rotated(values, -step.to_move) * ~step.terminated[:, None]
        for edges, movers in path:
            visits[edges] += 1
            totals[edges] += results[edges[0], movers]
    return softmax(logits[:, 0] + VALUE_SCALE * mean_results((rows, 0)), root.action_mask)


def self_play(
    games: town_envs.batch,
    worlds: town_envs.batch,
    network: Network,
    simulations: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Play a batch of games. Return each move's observation, mask, search policy and results."""
    step = games.reset()
    moves, results = [], np.zeros_like(step.rewards)
    while len(live := np.flatnonzero(~step.terminated)):
        weights = search(games, worlds, network, simulations, rng.integers(2**32))
        moves.append([field[live] for field in (*step[:3], weights)] + [live])
        drawn = np.log(weights + 1e-30) + rng.gumbel(size=weights.shape)
        step = games.step(np.where(step.action_mask, drawn, -np.inf).argmax(axis=1))
        results += step.rewards
    observations, masks, movers, weights, rows = map(np.concatenate, zip(*moves, strict=True))
    return [observations, masks, weights, rotated(results[rows], movers)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", default="town66", choices=["town66", "town_builders"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20, help="rounds of self-play and learning")
    parser.add_argument("--num-envs", type=int, default=256, help="games in each round")
    parser.add_argument("--simulations", type=int, default=8, help="simulations for each move")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    games = town_envs.batch(args.game, args.num_envs, seed=args.seed, auto_reset=False)
    worlds = town_envs.batch(args.game, args.num_envs, auto_reset=False)
    actions = games.reset().action_mask.shape[1]
    network = Network(games.observation_layout.size, actions, games.num_players)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)

    def report(label: str) -> None:
        result = town_envs.evaluate(network.play, args.game, against="random", quiet=True)
        print(f"{label}, the network alone beats random in: {result.win_rate:.1%}", flush=True)

    report("untrained")
    for _ in range(args.rounds):
        examples = self_play(games, worlds, network, args.simulations, rng)
        count = len(examples[0])
        for rows in rng.integers(count, size=(4 * count // 256 + 1, 256)):
            observations, masks, weights, results = (field[rows] for field in examples)
            # Random symmetries augment the data, so that fewer games are needed.
            observations, action_map = town_envs.symmetric(
                args.game, observations, rng.integers(2**32)
            )
            logits, values = network(observations)
            logits = logits.gather(1, torch.from_numpy(action_map))
            logits = logits.masked_fill(torch.from_numpy(masks == 0), -1e9)
            loss = nn.functional.cross_entropy(logits, torch.from_numpy(weights))
            loss += nn.functional.mse_loss(values, torch.from_numpy(results))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    report("trained")


if __name__ == "__main__":
    main()
