"""The compiled loops of the vector environments."""

from typing import Any

import numpy as np

from town_envs.api.opponents.bots import CompiledPolicy
from town_envs.api.opponents.kernels import DEAL, turn_taker
from town_envs.core.game import Game
from town_envs.core.observing import observation_writer
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.state import NOBODY, is_legal, is_over, write_mask
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.simd import prefetch
from town_envs.jit.stack import empty

# The statistics of a game's current episode. After the episode is `done`, they are kept until the
# next step.
EPISODE = np.dtype(
    [
        ("cumulative_reward", np.float64),
        ("moves", np.int64),
        ("terminated", np.bool_),
        ("illegal", np.bool_),
        ("done", np.bool_),
    ],
    align=True,
)
TERMINATED, TRUNCATED, ILLEGAL, DONE = range(4)
STEPPED, REFUSED, NEVER_MOVES = range(3)  # what `step_all` returns


@compiled
def _note(state: State, episode: State, moved: bool, reward: float, limit: int, flags: Any) -> None:
    """Add one step to an episode's statistics, and write the game's column of the flags."""
    if episode.done:
        episode.cumulative_reward = episode.moves = 0
    episode.cumulative_reward += reward
    episode.moves += moved
    flags[TERMINATED] = episode.terminated = is_over(state)
    flags[ILLEGAL] = episode.illegal = state.offender != NOBODY
    flags[TRUNCATED] = episode.moves >= limit
    flags[DONE] = episode.done = episode.terminated or episode.moves >= limit


@kernel
def note_all(game: Game) -> Kernel:
    def note_all(states: State, episodes: State, moved: np.ndarray, limit: int, *step: Any) -> None:
        rewards, flags = step
        for row in range(len(episodes)):
            _note(states[row], episodes[row], moved[row], rewards[row], limit, flags[:, row])

    return note_all


@kernel
def step_all(game: Game, dtype: np.dtype, *policies: CompiledPolicy) -> Kernel:
    observation, history, show = game.observation, game.history, observation_writer(game, dtype)
    take_turn = turn_taker(game, policies)

    def step_all(
        states: State,
        logs: np.ndarray,
        blanks: State,
        seat_records: State,
        episodes: State,
        actions: np.ndarray,
        num_actions: int,
        limit: int,
        forfeits: bool,
        *step: Any,
    ) -> int:
        """Make the learner's move and the opponents' replies in every game.

        If `forfeits` is true, an illegal action ends its game. Otherwise the whole step is refused.

        If `first_masks` has rows, a game that is done restarts in the same step. The last
        observation of the old game is then written to the next row of `final_observations`, and
        the action mask of the new game is written to `first_masks`.
        """
        observations, masks, rewards, flags, final_observations, first_masks = step
        at_once, seat_rewards, ended = len(first_masks) > 0, empty(MAX_SEATS, np.float32), 0
        for row, action in enumerate(actions):
            is_checked = not forfeits and (at_once or not episodes[row].done)
            if not 0 <= action < num_actions or (is_checked and not is_legal(states[row], action)):
                return REFUSED
        for row in range(len(states)):
            state, log, seat_record, episode = (
                states[row],
                logs[row],
                seat_records[row],
                episodes[row],
            )
            prefetch(observations, row + 1, 0)
            moved, restarts = at_once or not episode.done, False
            # The loop runs a second time to restart a game. Calling `take_turn` and `show` from
            # only one place keeps the compiled code small.
            while True:
                action = actions[row] if moved and not restarts else DEAL
                if not take_turn(state, log, blanks, seat_record, action, seat_rewards):
                    return NEVER_MOVES
                out, mask = observations[row], first_masks[row] if restarts else masks[row]
                if not restarts:
                    rewards[row] = seat_rewards[seat_record.seat] if moved else 0
                    _note(state, episode, moved, rewards[row], limit, flags[:, row])
                if restarts := at_once and episode.done and not restarts:
                    out, ended = final_observations[ended], ended + 1
                prefetch(observations, row + 1, 1)
                show(observation, history, state, log, seat_record.seat, out, mask)
                if not restarts:
                    break
        return STEPPED

    return step_all


@kernel
def write_masks(game: Game) -> Kernel:
    def write_masks(states: State, masks: np.ndarray) -> None:
        for row in range(len(states)):
            write_mask(states[row], masks[row])

    return write_masks
