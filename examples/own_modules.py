"""Plain torch modules as policies: a small network, and four optional extensions of it.

Run this command from this folder. In place of `gru`, you can use any name that is registered at the
end of this file.

town train own_network.yaml --import own_modules --set "policy={kind: gru}" --out runs/gru
"""

from typing import Any

import torch
from torch import Tensor, nn

import town_training


class Net(nn.Module):
    def __init__(self, game: Any, width: int = 128) -> None:
        super().__init__()
        self.game, self.width = game, width
        self.body = nn.Sequential(nn.Linear(game.observation_size, width), nn.ReLU())
        self.logits, self.value = nn.Linear(width, game.num_actions), nn.Linear(width, 1)

    def forward(self, observations: Tensor, action_masks: Tensor) -> Any:
        units = self.body(observations)
        return self.logits(units), self.value(units)[:, 0]


class Gru(Net):
    """A recurrent network. Each seat has a hidden state, which changes at that seat's moves."""

    def __init__(self, game: Any, width: int = 128) -> None:
        super().__init__(game, width)
        self.cell = nn.GRUCell(width, width)

    def initial_hidden(self, count: int) -> Tensor:
        return torch.zeros(count, self.width)

    def forward(self, observations: Tensor, action_masks: Tensor, hidden: Tensor) -> Any:
        hidden = self.cell(self.body(observations), hidden)
        return self.logits(hidden), self.value(hidden)[:, 0], hidden


class CentralCritic(Net):
    """A network with a centralised critic, which sees the hidden tiles during training."""

    def __init__(self, game: Any, width: int = 128) -> None:
        super().__init__(game, width)
        self.judge = nn.Sequential(
            nn.Linear(game.state_size, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def critic(self, states: Tensor) -> Tensor:
        return self.judge(states)[:, 0]


class Guesser(Net):
    """A network with an auxiliary head that learns to predict the hidden tiles."""

    def __init__(self, game: Any, width: int = 128) -> None:
        super().__init__(game, width)
        self.guess = nn.Linear(width, game.state_size - game.observation_size)

    def extra_loss(self, batch: Any) -> dict[str, Tensor]:
        guesses = self.guess(self.body(batch.observations))
        hidden = batch.states[:, self.game.observation_size :]
        return {"hidden_tiles": nn.functional.binary_cross_entropy_with_logits(guesses, hidden)}


class Magnetic(Net):
    """Magnetic mirror descent (Sokota and others, 2023), with PPO's clipping as its proximal term.

    The extra loss is the KL divergence from the magnet, which here is the uniform policy. The
    weight of this loss decreases during the run. Set `ppo.ent_coef` to 0 when you use this network.
    """

    def extra_loss(self, batch: Any) -> dict[str, Tensor]:
        log_probs, magnet = batch.logits.log_softmax(1), -batch.action_masks.sum(1, True).log()
        divergence = (batch.logits.softmax(1) * (log_probs - magnet)).sum(1).mean()
        return {"magnet": 0.05 / (1 + 9 * batch.progress) * divergence}


town_training.register_policy("net", Net)
town_training.register_policy("gru", Gru)
town_training.register_policy("central_critic", CentralCritic)
town_training.register_policy("guesser", Guesser)
town_training.register_policy("magnetic", Magnetic)
