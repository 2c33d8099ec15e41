"""Optuna tunes PPO's settings, and stops a poor trial early through `train`'s callback."""

import tempfile

import optuna
from stable_baselines3.common.callbacks import BaseCallback

import town_envs
import town_training

GAME, STEPS, LOOK_EVERY = "town66_solo", 60_000, 20_000


def score(agent: object) -> float:
    return town_envs.evaluate(agent, GAME, games=300, seed=1, quiet=True).mean


class Pruning(BaseCallback):
    def __init__(self, trial: optuna.Trial) -> None:
        super().__init__()
        self.trial, self.looks, self.is_pruned = trial, 0, False

    def _on_step(self) -> bool:
        if self.num_timesteps // LOOK_EVERY > self.looks:
            self.looks += 1
            self.trial.report(score(self.model), self.looks)
            self.is_pruned = self.trial.should_prune()
        return not self.is_pruned


def objective(trial: optuna.Trial) -> float:
    rate = trial.suggest_float("learning_rate", 2e-4, 5e-2, log=True)
    overrides = [f"total_timesteps={STEPS}", f"ppo.learning_rate={rate}", "evaluation.games=0"]
    pruning = Pruning(trial)
    with tempfile.TemporaryDirectory() as out:
        run = town_training.train(
            "quickstart", out, overrides=overrides, callback=pruning, quiet=True
        )
        if pruning.is_pruned:
            raise optuna.TrialPruned
        return score(run)


study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.RandomSampler(seed=0),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
)
study.optimize(objective, n_trials=6)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"best: {study.best_value:.2f}\nwith: {study.best_params}\npruned: {len(pruned)}")
