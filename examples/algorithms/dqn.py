"""Double DQN (van Hasselt, Guez and Silver, 2016) with action masks, as a registered algorithm.

The network's logits are used as Q-values. The policy must therefore be `mlp` or a module of your
own, because the `moves` policy does not score every legal move. Run this command from this folder:

    town train dqn.yaml --import dqn --out runs/dqn
"""

import copy
import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

import town_training


class DQN(town_training.Algorithm):
    samples = False  # `past` plays the action with the highest Q-value.

    @dataclasses.dataclass
    class Settings:
        learning_rate: float = 1e-3  # The learning rate decreases linearly to 0.
        rollout_size: int = 2048  # decisions that are collected for each update
        buffer_size: int = 50_000  # recent transitions that are kept
        batch_size: int = 256
        gradient_steps: int = 16  # gradient steps between copies to the target network
        gamma: float = 1.0
        final_epsilon: float = 0.02
        exploration_fraction: float = 0.2  # the fraction of the run over which epsilon decreases

    def __init__(self, run: Any, settings: Settings) -> None:
        self.run, self.settings = run, settings
        self.network = run.new_network()
        self.optimizer = torch.optim.Adam(self.network.parameters())
        self.buffer: dict[str, Tensor] = {}
        self.added = 0

    def act(self, observations: Tensor, action_masks: Tensor) -> Tensor:
        falling = 1 - self.run.progress / self.settings.exploration_fraction
        epsilon = max(falling, self.settings.final_epsilon)
        q_values, _ = self.network(observations, action_masks)
        explores = torch.rand_like(q_values[:, :1]) < epsilon
        scores = torch.where(explores, torch.rand_like(q_values), q_values)
        return scores.masked_fill(~action_masks, -torch.inf).argmax(1)

    def update(self) -> dict[str, float]:
        settings = self.settings
        self.optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - self.run.progress)
        self.remember(self.run.collect(self.act, settings.rollout_size)._asdict())
        target_network = copy.deepcopy(self.network)
        for _ in range(settings.gradient_steps):
            rows = torch.randint(min(self.added, settings.buffer_size), (settings.batch_size,))
            loss = self.loss(
                {name: each[rows] for name, each in self.buffer.items()}, target_network
            )
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return {"loss": loss.item()}

    def remember(self, transitions: dict[str, Tensor]) -> None:
        size, count = self.settings.buffer_size, len(transitions["actions"])
        rows = torch.arange(self.added, self.added + count) % size
        for name, column in transitions.items():
            if name not in self.buffer:
                self.buffer[name] = column.new_zeros(size, *column.shape[1:])
            self.buffer[name][rows[-size:]] = column[-size:]
        self.added += count

    def loss(self, batch: dict[str, Tensor], target_network: nn.Module) -> Tensor:
        with torch.no_grad():
            later, legal = batch["next_observations"], batch["next_action_masks"]
            best = self.network(later, legal)[0].masked_fill(~legal, -torch.inf).argmax(1, True)
            next_q = target_network(later, legal)[0].gather(1, best)[:, 0]
            targets = batch["rewards"] + self.settings.gamma * next_q.where(~batch["terminated"], 0)
        q_values, values = self.network(batch["observations"], batch["action_masks"])
        chosen = q_values.gather(1, batch["actions"][:, None])[:, 0]
        # Q-learning does not need the value head, but the agent `expert@RUN` uses it for search.
        highest = q_values.detach().masked_fill(~batch["action_masks"], -torch.inf).amax(1)
        value_loss = nn.functional.mse_loss(values.flatten(), highest)
        return nn.functional.mse_loss(chosen, targets) + value_loss

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "buffer": self.buffer,
            "added": self.added,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.buffer = {name: each.to(self.run.device) for name, each in state["buffer"].items()}
        self.added = state["added"]


town_training.register_algorithm("dqn", DQN)
