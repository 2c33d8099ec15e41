"""Generalised advantage estimation (Schulman and others, 2016), for games with several seats."""

import numpy as np

from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS
from town_envs.jit import Kernel, State, kernel
from town_envs.jit.stack import zeros


@kernel
def estimate_advantages(game: Game) -> Kernel:
    def gae(samples: State, order: np.ndarray, gamma: float, gae_lambda: float) -> None:
        """Write each sample's advantage and returns, following each seat's own moves.

        The value target for an opponent is that opponent's λ-return from its next move, plus the
        rewards that it has received before that move.
        """
        cumulative_reward, value = zeros(MAX_SEATS, np.float64), zeros(MAX_SEATS, np.float64)
        advantage, game = zeros(MAX_SEATS, np.float64), -1
        for index in order[::-1]:
            sample = samples[index]
            if sample.game != game:
                game = sample.game
                for seat in range(sample.seats):
                    cumulative_reward[seat], value[seat], advantage[seat] = (
                        sample.outcome[seat],
                        0,
                        0,
                    )
            seat = sample.seat
            delta = (
                cumulative_reward[seat]
                - sample.cumulative_reward
                + gamma * value[seat]
                - sample.value
            )
            advantage[seat] = sample.advantage = delta + gamma * gae_lambda * advantage[seat]
            cumulative_reward[seat], value[seat] = sample.cumulative_reward, sample.value
            for place in range(sample.seats):
                opponent = (seat + place) % sample.seats
                final_reward = cumulative_reward[opponent] if place else 0.0
                sample.returns[place] = final_reward + value[opponent] + advantage[opponent]

    return gae
