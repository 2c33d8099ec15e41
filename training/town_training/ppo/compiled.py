"""PPO for the `moves` policy, in compiled code.

The rollout comes from compiled self-play, and includes every seat that the policy played. The loss
is the same as in Stable-Baselines3, over the moves that the policy scores. Compiled code has no
automatic differentiation, so the loss's gradients are written out by hand.
"""

import time
from typing import Any, NamedTuple

import numpy as np

from town_envs.core.game import Game
from town_envs.core.states import States
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.matmul import aligned_zeros, clear, copy_rows
from town_envs.jit.thread_pool import CHUNK, Job, ThreadPool, next_chunk
from town_envs.network.layers import TRUE_OUTPUTS, Network
from town_envs.network.scorer import LOGIT, VALUE, read_heads, units_of
from town_training.policies.move_policy import MovePolicy
from town_training.ppo import rollouts
from town_training.ppo.backprop import (
    EVERY_GAME,
    GROUP,
    Scratch,
    backward,
    forward,
    new_scratches,
    scratch_of,
)
from town_training.ppo.base import PPO
from town_training.ppo.collector import Collector
from town_training.ppo.optimizer import optimizer_for
from town_training.ppo.rollouts import Rollout
from town_training.ppo.settings import PpoSettings
from town_training.run import Run
from town_training.self_play.league import Opponents

POLICY_LOSS, VALUE_LOSS, ENTROPY_LOSS, OPPONENTS_LOSS, APPROX_KL, CLIP_FRACTION = range(6)
# A minibatch's gradient is summed in parts. The parts depend only on the minibatch's size, so the
# result is the same for any number of threads.
_PART, _MAX_PARTS = 128, 16


class Loss(NamedTuple):
    clip_range: float
    clip_range_vf: float
    ent_coef: float
    vf_coef: float
    normalize_advantage: bool


@compiled
def _write_grads(
    loss: Loss,
    network: Network,
    sample: State,
    advantage: float,
    scratch: Scratch,
    grads: np.ndarray,
    figures: np.ndarray,
) -> None:
    """Write the gradient of one position's loss with respect to the heads of each of its moves."""
    log_probs, values, weight = scratch.priors[: sample.moves], scratch.values, figures[-1]

    log_ratio = log_probs[sample.chosen] - sample.log_prob
    ratio = np.exp(log_ratio)
    clipped = min(max(ratio, 1 - loss.clip_range), 1 + loss.clip_range)
    by_log_prob = -advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
    figures[POLICY_LOSS] -= min(advantage * ratio, advantage * clipped)
    figures[CLIP_FRACTION] += abs(ratio - 1) > loss.clip_range
    figures[APPROX_KL] += ratio - 1 - log_ratio

    change = values[0] - sample.value
    error = sample.value + min(max(change, -loss.clip_range_vf), loss.clip_range_vf)
    error -= sample.returns[0]
    figures[VALUE_LOSS] += error * error
    values[0] = 2 * error * (abs(change) <= loss.clip_range_vf)
    valued = min(int(sample.seats), network.layers[-1, TRUE_OUTPUTS] - VALUE)
    for opponent in range(1, valued):
        error = values[opponent] - sample.returns[opponent]
        figures[OPPONENTS_LOSS] += error * error / (valued - 1)
        values[opponent] = 2 * error / (valued - 1)

    entropy = 0.0
    for log_prob in log_probs:
        entropy -= np.exp(np.float32(log_prob)) * log_prob
    figures[ENTROPY_LOSS] -= entropy

    for move, log_prob in enumerate(log_probs):
        # Gradients far below float32's precision would become denormal numbers, which are slow.
        probability = np.exp(np.float32(log_prob)) if log_prob > -30 else 0.0
        by_policy = by_log_prob * ((move == sample.chosen) - probability)
        grads[move, LOGIT] = weight * (
            by_policy + loss.ent_coef * probability * (log_prob + entropy)
        )
        for place in range(valued):
            by_value = loss.vf_coef * values[place] * network.value_scale
            grads[move, VALUE + place] = weight * by_value * probability


@kernel
def _find_gradient(game: Game) -> Kernel:
    def find_gradient(
        job: Job,
        loss: Loss,
        network: Network,
        transposed: np.ndarray,
        rollout: Rollout,
        batch: np.ndarray,
        parts: np.ndarray,
        figures: np.ndarray,
        scratches: Scratch,
    ) -> None:
        """Compute the gradient and the statistics of each minibatch part that this thread takes."""
        samples, last = rollout.samples, len(network.layers) - 1
        scratch = scratch_of(scratches, job[2])
        centre, spread = 0.0, 1.0
        if loss.normalize_advantage:
            centre, spread = _mean_and_deviation(samples, batch)
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            part = chunk.start // CHUNK
            clear(parts[part : part + 1])
            figures[part, -1] = 1 / len(batch)
            first, stop = part * len(batch) // len(parts), (part + 1) * len(batch) // len(parts)
            while first < stop:
                positions, moves = _gather(rollout, batch[first:stop], scratch)
                spans = forward(network, scratch, positions, moves)
                heads = units_of(network.layers, last, scratch.units, moves)
                grads, move = units_of(network.layers, last, scratch.grads, moves), 0
                clear(grads)
                for index in batch[first : first + positions]:
                    sample = samples[index]
                    own = slice(move, move + sample.moves)
                    read_heads(
                        network, heads[own], int(sample.seats), scratch.priors, scratch.values
                    )
                    advantage = (sample.advantage - centre) / spread
                    _write_grads(
                        loss, network, sample, advantage, scratch, grads[own], figures[part]
                    )
                    move += sample.moves
                backward(network.layers, transposed, scratch, positions, moves, spans, parts[part])
                first += positions
            chunk = next_chunk(job, chunk)

    return find_gradient


@compiled
def _mean_and_deviation(samples: State, batch: np.ndarray) -> tuple[float, float]:
    mean = squares = 0.0
    for index in batch:
        mean += samples[index].advantage / len(batch)
    for index in batch:
        squares += (samples[index].advantage - mean) ** 2
    return mean, np.sqrt(squares / (len(batch) - 1)) + 1e-8


@compiled
def _gather(rollout: Rollout, batch: np.ndarray, scratch: Scratch) -> tuple[int, int]:
    """Copy the next group's features to `scratch`, and count the group's positions and moves."""
    positions = moves = 0
    while positions < len(batch) and moves < GROUP:
        sample = rollout.samples[batch[positions]]
        copy_rows(scratch.means[positions : positions + 1], rollout.rows[sample.row :])
        copy_rows(scratch.moves[moves : moves + sample.moves], rollout.rows[sample.row + 1 :])
        scratch.counts[positions] = sample.moves
        positions, moves = positions + 1, moves + sample.moves
    return positions, moves


class CompiledPPO(PPO):
    policy: MovePolicy
    seeds_global_generators = False
    _reads_states = True

    def __init__(self, run: Run, settings: PpoSettings) -> None:
        super().__init__(run, settings)
        self._optimizer = optimizer_for(self.policy)
        rulesets, threads, network = (
            run.config.training_rulesets,
            run.job.threads,
            self._optimizer.network,
        )
        self.collector = Collector(rulesets, self.policy.features, self.rollout_size, threads)
        size = settings.batch_size
        count = min(max(size // _PART, 4 if size > _PART else 1), _MAX_PARTS)
        self._pool = ThreadPool(threads, count * CHUNK)
        self._scratches = new_scratches(network, rulesets[0].action_count, min(threads, count))
        self._parts = aligned_zeros(count * len(network.weights)).reshape(count, -1)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        # The compiled optimizer holds views of the state that was just replaced.
        self._optimizer = optimizer_for(self.policy)

    def play(self, opponents: Opponents, key: np.uint64) -> np.ndarray:
        started = time.perf_counter()
        order = self.collector.collect(self._optimizer.network, opponents, key)
        self.rollout, counters = self.collector.rollout.samples, self.collector.rollout.counters
        moves = counters[[rollouts.SAMPLES, rollouts.OTHER_MOVES]]
        self.seconds_on_games, self.seconds_on_opponents = (
            (time.perf_counter() - started) * moves / moves.sum()
        )
        return order

    def observe(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = States(self.run.config.rulesets[-1], len(indices), lean=True)
        states.records[:] = self.collector.rollout.states[indices]
        return states.observe(np.arange(len(indices)))

    def learn(self, settings: PpoSettings) -> dict[str, Any]:
        clip_ranges = float(settings.clip_range), float(settings.clip_range_vf or np.inf)
        weights = float(settings.ent_coef), float(settings.vf_coef)
        loss = Loss(*clip_ranges, *weights, bool(settings.normalize_advantage))
        self._optimizer.refresh()
        history: list[np.ndarray] = []
        goes_on = True
        for _ in range(settings.n_epochs):
            epoch_starts, order = len(history), self._shuffled(settings.batch_size)
            for first in range(0, len(order), settings.batch_size):
                history.append(self.find_gradient(loss, order[first : first + settings.batch_size]))
                if settings.target_kl and history[-1][APPROX_KL] > 1.5 * settings.target_kl:
                    goes_on = False
                    break
                self._optimizer.step(self._parts, settings.max_grad_norm)
            self.epochs_done += 1
            if not goes_on:
                break
        return self._figures(loss, np.array(history), epoch_starts)

    def _shuffled(self, batch_size: int) -> np.ndarray:
        """Shuffle the samples into minibatches, and sort each minibatch by player count and action.

        The order inside a minibatch does not affect the loss, and similar positions are faster to
        process together.
        """
        order, samples = self.rng.permutation(self.learnt_from), self.collector.rollout.samples
        batches = np.arange(len(order), dtype=np.int32) // batch_size
        alike: np.ndarray = order[
            np.lexsort((samples["action"][order], samples["seats"][order], batches))
        ]
        return alike

    def find_gradient(self, loss: Loss, batch: np.ndarray) -> np.ndarray:
        """Compute a minibatch's gradient into `_parts`, and return the minibatch's statistics."""
        weights, figures = (
            (self._optimizer.network, self._optimizer.transposed),
            np.zeros((len(self._parts), 8)),
        )
        work = self.collector.rollout, batch, self._parts, figures, self._scratches
        self._pool.run(_find_gradient(EVERY_GAME), loss, *weights, *work)
        means: np.ndarray = figures.sum(axis=0) / len(batch)
        return means

    def _figures(self, loss: Loss, history: np.ndarray, last_epoch: int) -> dict[str, Any]:
        means, last = history.mean(axis=0), history[-1]
        total = last[POLICY_LOSS] + loss.ent_coef * last[ENTROPY_LOSS]
        figures = {
            "entropy_loss": means[ENTROPY_LOSS],
            "policy_gradient_loss": means[POLICY_LOSS],
            "value_loss": means[VALUE_LOSS],
            "approx_kl": history[last_epoch:, APPROX_KL].mean(),
            "clip_fraction": means[CLIP_FRACTION],
            "loss": total + loss.vf_coef * (last[VALUE_LOSS] + last[OPPONENTS_LOSS]),
        }
        if self.policy.rival_values:
            figures["rival_value_loss"] = means[OPPONENTS_LOSS]
        return figures
