"""Policy-space response oracles, or PSRO (Lanctot and others, 2017), for a two-player game.

Each round trains a best response to the equilibrium mixture of the current population of agents,
and then adds that best response to the population. If you stop the program and start it again, the
program continues from its saved runs.

    python psro.py runs/psro
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linprog

import town_envs
import town_training


def equilibrium(payoffs: np.ndarray) -> np.ndarray:
    """Return the maximin mixture of rows, whose worst payoff against any column is the highest."""
    count = len(payoffs)
    # The variables are the weight of each row, followed by the worst payoff.
    solution = linprog(
        c=[0] * count + [-1],
        A_ub=np.hstack([-payoffs.T, np.ones((count, 1))]),
        b_ub=np.zeros(count),
        A_eq=[[1] * count + [0]],
        b_eq=[1],
        bounds=[(0, 1)] * count + [(None, None)],
    )
    return solution.x[:count].clip(0)


def psro(config: dict[str, Any], out: Path, rounds: int, games: int) -> dict[str, float]:
    """Run PSRO, and return each agent's weight in the final mixture.

    `config` is the training config for each best response.
    """
    mixture, payoffs = {"random": 1.0}, np.zeros((1, 1))
    for number in range(rounds):
        oracle = config | {"seed": number, "self_play": {"opponents": mixture}}
        run = town_training.train(oracle, out / f"response_{number}", resume=True, quiet=True)
        payoffs = np.pad(payoffs, (0, 1))
        for index, agent in enumerate(mixture):
            matrix = town_envs.tournament([run, agent], games=games, quiet=True).matrix
            payoffs[-1, index], payoffs[index, -1] = matrix[0][1], matrix[1][0]
        weights = equilibrium(payoffs).round(6).tolist()
        mixture = dict(zip([*mixture, str(run)], weights, strict=True))
    return mixture


if __name__ == "__main__":
    config = {"game": "town66", "total_timesteps": 200_000, "evaluation": {"games": 0}}
    out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/psro")
    for agent, weight in psro(config, out, rounds=5, games=2000).items():
        print(f"{agent}: {weight:.2f}")
