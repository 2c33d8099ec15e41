"""PPO with self-play on a batch of games, in one file, in the style of CleanRL.

One network plays every seat. The value head estimates the return of every seat, starting with the
current player. Advantages can therefore be propagated back through the other seats' turns.

    python examples/self_play_ppo.py --game town66 --steps 2000000
"""

import argparse

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import town_envs


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", default="town66", choices=["town66", "town_builders"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=1_000_000, help="total number of moves")
    parser.add_argument("--num-envs", type=int, default=256)
    parser.add_argument("--rollout", type=int, default=32, help="moves in each game for an update")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--minibatch", type=int, default=512)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--gae-lambda", type=float, default=0.9)
    parser.add_argument("--clip", type=float, default=0.2)
    parser.add_argument("--entropy", type=float, default=0.01)
    return parser.parse_args()


class Network(nn.Module):
    def __init__(self, observed: int, actions: int, seats: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(observed, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        )
        self.policy, self.value = nn.Linear(128, actions), nn.Linear(128, seats)

    def forward(
        self, observations: torch.Tensor, masks: torch.Tensor, movers: torch.Tensor
    ) -> tuple[Categorical, torch.Tensor]:
        """Return the action distribution, and values `[games, seats]` indexed by seat number."""
        hidden = self.body(observations)
        logits = self.policy(hidden).masked_fill(masks == 0, -1e9)
        seats = self.value.out_features
        places = (torch.arange(seats) - movers[:, None]) % seats
        return Categorical(logits=logits, validate_args=False), self.value(hidden).gather(1, places)

    @torch.no_grad()
    def play(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the most likely moves. This method is an agent for `town_envs.evaluate`."""
        movers = torch.zeros(len(masks), dtype=torch.int64)
        moves, _ = self(torch.from_numpy(observations), torch.from_numpy(masks), movers)
        return moves.mode.numpy()


def advantages_of(
    rewards: torch.Tensor, values: torch.Tensor, ended: torch.Tensor, gae_lambda: float
) -> torch.Tensor:
    """Return GAE advantages `[time, games, seats]`. `values` has one extra time step at the end."""
    advantages, carried = torch.zeros_like(rewards), 0.0
    for t in reversed(range(len(rewards))):
        goes_on = ~ended[t, :, None]
        td_error = rewards[t] + goes_on * values[t + 1] - values[t]
        advantages[t] = carried = td_error + goes_on * gae_lambda * carried
    return advantages


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    # As uint8, a rollout's observations take a quarter of the memory.
    games = town_envs.batch(args.game, args.num_envs, seed=args.seed, dtype=np.uint8)
    step = games.reset()
    network = Network(step.observation.shape[1], step.action_mask.shape[1], games.num_players)
    optimiser = torch.optim.Adam(network.parameters(), args.learning_rate, eps=1e-5)

    def report(label: str) -> None:
        result = town_envs.evaluate(network.play, args.game, against="random", quiet=True)
        print(f"{label}, beats random in: {result.win_rate:.1%}", flush=True)

    report("untrained")
    updates = max(args.steps // (args.num_envs * args.rollout), 1)
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = args.learning_rate * (1 - update / updates)

        seen, chosen, values, outcomes = [], [], [], []
        with torch.no_grad():
            for t in range(args.rollout + 1):
                observations, masks, movers = map(torch.from_numpy, step[:3])
                moves, value = network(observations / 255, masks, movers)
                values.append(value)
                if t < args.rollout:
                    actions = moves.sample()
                    step = games.step(actions.numpy())
                    seen.append((observations, masks, movers))
                    chosen.append((actions, moves.log_prob(actions)))
                    outcomes.append(
                        (torch.from_numpy(step.rewards), torch.from_numpy(step.terminated))
                    )
        observations, masks, movers = map(torch.cat, zip(*seen, strict=True))
        actions, old_log_probs = map(torch.cat, zip(*chosen, strict=True))
        rewards, ended = map(torch.stack, zip(*outcomes, strict=True))
        every_seats = advantages_of(rewards, torch.stack(values), ended, args.gae_lambda).flatten(
            0, 1
        )
        returns = every_seats + torch.cat(values[:-1])
        advantages = every_seats.gather(1, movers[:, None])[:, 0]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        for _ in range(args.epochs):
            for rows in torch.randperm(len(actions)).split(args.minibatch):
                moves, value = network(observations[rows] / 255, masks[rows], movers[rows])
                ratio = (moves.log_prob(actions[rows]) - old_log_probs[rows]).exp()
                clipped = ratio.clamp(1 - args.clip, 1 + args.clip)
                gain = torch.min(ratio * advantages[rows], clipped * advantages[rows]).mean()
                value_loss = (value - returns[rows]).square().mean()
                loss = 0.5 * value_loss - gain - args.entropy * moves.entropy().mean()
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimiser.step()
    report("trained")


if __name__ == "__main__":
    main()
