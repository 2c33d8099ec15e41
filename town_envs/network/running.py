"""The compiled loop that runs a network on many games."""

from typing import Any

import numpy as np

from town_envs.core.game import Game
from town_envs.core.state import count_moves, list_moves, random_move
from town_envs.jit import Kernel, State, kernel
from town_envs.network.layers import Network, Work, argmax, sample_from

UNLISTED = -1e4  # the log-probability of a legal move that the shortlist left out


@kernel
def run_network(game: Game, architecture: Any, inputs: Any) -> Kernel:
    history, reads_observation = game.history, inputs is game.observation

    def run_network(
        states: State,
        logs: np.ndarray,
        rows: np.ndarray,
        keys: np.ndarray,
        network: Network,
        work: Work,
        sample: bool,
        actions: np.ndarray,
        priors: np.ndarray,
        values: np.ndarray,
    ) -> None:
        """Write the network's action for each game in `rows` to `actions`.

        Unless `priors` is empty, also write the actions' log-probabilities to `priors`, and each
        seat's value to `values`.
        """
        for i, row in enumerate(rows):
            state = states[row]
            if count_moves(state) <= (len(priors) == 0):
                actions[i] = random_move(state, keys[i]) if count_moves(state) else 0
                continue
            if len(priors):
                for move in range(list_moves(state, work.actions)):
                    priors[i, work.actions[move]] = UNLISTED
            if reads_observation:
                history.observe(state, int(state.to_move), logs[row], work.inputs[0])
            listed = work.priors[: architecture.policy_and_value(inputs, network, state, work)]
            actions[i] = work.actions[sample_from(listed, keys[i]) if sample else argmax(listed)]
            if len(priors):
                for move in range(len(listed)):
                    priors[i, work.actions[move]] = listed[move]
                for seat in range(state.num_players):
                    values[i, seat] = work.values[seat]

    return run_network
