"""Neural fictitious self-play, or NFSP (Heinrich and Silver, 2016), as a registered algorithm.

A Q-network learns a best response to the opponents' play. A second network learns the average of
all the best responses so far. This average policy approaches an equilibrium, and is the network
that checkpoints hold. Run this command from this folder:

    town train nfsp.yaml --import nfsp --out runs/nfsp
"""

import copy
import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

import town_training

# Each update draws which seats play the best response for this many games. Any further games reuse
# the same draws.
NUM_DRAWS = 1024


class NFSP(town_training.Algorithm):
    @dataclasses.dataclass
    class Settings:
        anticipatory: float = 0.1  # η: the probability that a seat plays the best response
        epsilon: float = 0.06  # the best response's exploration rate, which decreases to 0
        q_learning_rate: float = 1e-3
        policy_learning_rate: float = 1e-3  # This rate decreases linearly to 0.
        rollout_size: int = 2048  # decisions that are collected for each update
        replay_size: int = 20_000  # recent transitions, for the Q-network
        reservoir_size: int = 100_000  # a uniform sample of all the best response's decisions
        batch_size: int = 256
        gradient_steps: int = 8

    def __init__(self, run: Any, settings: Settings) -> None:
        self.run, self.settings = run, settings
        self.network, self.q_network = run.new_network(), run.new_network()
        groups = [{"params": each.parameters()} for each in (self.network, self.q_network)]
        self.optimizer = torch.optim.Adam(groups, settings.q_learning_rate)
        self.replay: dict[str, Tensor] = {}
        self.reservoir: dict[str, Tensor] = {}
        self.responses = 0

    def act(self, observations: Tensor, action_masks: Tensor, context: Any) -> Tensor:
        logits = self.network(observations, action_masks)[0].masked_fill(~action_masks, -torch.inf)
        average = logits.softmax(1).multinomial(1)[:, 0]
        q_values, _ = self.q_network(observations, action_masks)
        explores = torch.rand_like(q_values[:, :1]) < self.settings.epsilon * (
            1 - self.run.progress
        )
        scores = torch.where(explores, torch.rand_like(q_values), q_values)
        response = scores.masked_fill(~action_masks, -torch.inf).argmax(1)
        return torch.where(self.responds[context.game % NUM_DRAWS, context.seat], response, average)

    def update(self) -> dict[str, float]:
        run, settings = self.run, self.settings
        self.optimizer.param_groups[0]["lr"] = settings.policy_learning_rate * (1 - run.progress)
        self.responds = torch.rand(NUM_DRAWS, 8, device=run.device) < settings.anticipatory
        batch = run.collect(self.act, settings.rollout_size, opponents=[("self", 1)])
        recent = joined(self.replay, batch._asdict())
        self.replay = {name: column[-settings.replay_size :] for name, column in recent.items()}
        responded = self.responds[batch.games % NUM_DRAWS, batch.seats]
        names = "observations", "action_masks", "actions"
        self.add_to_reservoir({name: getattr(batch, name)[responded] for name in names})

        target_network = copy.deepcopy(self.q_network)
        for _ in range(settings.gradient_steps):
            q_loss = self.q_loss(sample(self.replay, settings.batch_size), target_network)
            policy_loss = self.policy_loss() if self.responses else torch.zeros_like(q_loss)
            self.optimizer.zero_grad()
            (q_loss + policy_loss).backward()
            self.optimizer.step()
        return {"q_loss": q_loss.item(), "policy_loss": policy_loss.item()}

    def add_to_reservoir(self, decisions: dict[str, Tensor]) -> None:
        """Add decisions by reservoir sampling (Vitter, 1985), which keeps a uniform sample."""
        size = self.settings.reservoir_size
        for name, column in decisions.items():
            if name not in self.reservoir:
                self.reservoir[name] = column.new_zeros(size, *column.shape[1:])
        for row in range(len(decisions["actions"])):
            self.responses += 1
            is_full = self.responses > size
            place = int(torch.randint(self.responses, ())) if is_full else self.responses - 1
            if place < size:
                for name, column in decisions.items():
                    self.reservoir[name][place] = column[row]

    def q_loss(self, batch: dict[str, Tensor], target_network: nn.Module) -> Tensor:
        with torch.no_grad():
            legal = batch["next_action_masks"]
            next_q = target_network(batch["next_observations"], legal)[0]
            next_value = next_q.masked_fill(~legal, -torch.inf).amax(1)
            targets = batch["rewards"] + next_value.masked_fill(batch["terminated"], 0)
        q_values, _ = self.q_network(batch["observations"], batch["action_masks"])
        return nn.functional.mse_loss(q_values.gather(1, batch["actions"][:, None])[:, 0], targets)

    def policy_loss(self) -> Tensor:
        filled = {name: column[: self.responses] for name, column in self.reservoir.items()}
        batch = sample(filled, self.settings.batch_size)
        logits, _ = self.network(batch["observations"], batch["action_masks"])
        masked = logits.masked_fill(~batch["action_masks"], -torch.inf)
        return nn.functional.cross_entropy(masked, batch["actions"])

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in PARTS}
        return parts | {"buffers": [self.replay, self.reservoir], "responses": self.responses}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in PARTS:
            getattr(self, name).load_state_dict(state[name])
        self.replay, self.reservoir = (
            {name: column.to(self.run.device) for name, column in buffer.items()}
            for buffer in state["buffers"]
        )
        self.responses = state["responses"]


PARTS = "network", "q_network", "optimizer"


def joined(old: dict[str, Tensor], new: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: torch.cat([old[name], new[name]]) for name in old} if old else new


def sample(buffer: dict[str, Tensor], size: int) -> dict[str, Tensor]:
    rows = torch.randint(len(buffer["actions"]), (size,))
    return {name: column[rows] for name, column in buffer.items()}


town_training.register_algorithm("nfsp", NFSP)
