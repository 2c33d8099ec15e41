"""The compiled loops behind the vector environments."""

from typing import Any

import numpy as np

from town_envs.core.chance import derive
from town_envs.core.compiling import Kernel, State, compiled, kernel
from town_envs.core.game import Game
from town_envs.core.lanes import prefetch
from town_envs.core.outcome import play_and_pay, start
from town_envs.core.showing import shower
from town_envs.core.state import NOBODY, is_over, write_mask

# A game's episode so far. One that is `done` stays in the book until the next step.
EPISODE = np.dtype(
    [
        ("paid", np.float64),
        ("moves", np.int64),
        ("terminated", np.bool_),
        ("illegal", np.bool_),
        ("done", np.bool_),
    ],
    align=True,
)
TERMINATED, TRUNCATED, ILLEGAL, DONE = range(4)
OUTSIDE_THE_SPACE = -1


@compiled
def _note(state: State, episode: State, moved: bool, reward: float, limit: int, flags: Any) -> None:
    if episode.done:
        episode.paid = episode.moves = 0
    episode.paid += reward
    episode.moves += moved
    flags[TERMINATED] = episode.terminated = is_over(state)
    flags[TRUNCATED] = episode.moves >= limit
    flags[ILLEGAL] = episode.illegal = state.offender != NOBODY
    flags[DONE] = episode.done = episode.terminated or episode.moves >= limit


@kernel
def note_all(game: Game) -> Kernel:
    def note_all(
        states: State, book: State, moved: np.ndarray, rewards: np.ndarray, limit: int, flags: Any
    ) -> None:
        for row in range(len(states)):
            _note(states[row], book[row], moved[row], rewards[row], limit, flags[:, row])

    return note_all


@kernel
def step_alone(game: Game, dtype: np.dtype, at_once: bool) -> Kernel:
    """A whole step of solo games. They restart `at_once`, or else on the next step."""
    rules, observation, show = game.rules, game.observation, shower(game, dtype)

    def step_alone(
        states: State, book: State, actions: np.ndarray, limit: int, *arrays: Any
    ) -> int:
        """Return the number of illegal actions, or with nothing changed `OUTSIDE_THE_SPACE`."""
        streams, deals, first_masks, observations, masks, rewards, flags, lasts = arrays
        for action in actions:
            if not 0 <= action < first_masks.shape[1]:
                return OUTSIDE_THE_SPACE
        offences = ended = 0
        for row in range(len(states)):
            state, episode = states[row], book[row]
            prefetch(observations, row + 1, 0)
            moves = at_once or not episode.done
            rewards[row] = 0
            if moves:
                play_and_pay(rules, state, actions[row], rewards[row : row + 1])
                _note(state, episode, True, rewards[row], limit, flags[:, row])
                offences += episode.illegal
            if at_once and episode.done:
                show(observation, state, 0, lasts[ended], masks[row])
                ended += 1
            if episode.done if at_once else not moves:
                state.chance = derive(streams[row], deals[row])
                deals[row] += 1
                start(rules, state)
                if at_once:
                    write_mask(state, first_masks[row])
            if not moves:
                _note(state, episode, False, 0.0, limit, flags[:, row])
            prefetch(observations, row + 1, 1)
            prefetch(states, row + 1, 0)
            show(observation, state, 0, observations[row], masks[row])
        return offences

    return step_alone


@kernel
def write_masks(game: Game) -> Kernel:
    def write_masks(states: State, masks: np.ndarray) -> None:
        for row in range(len(states)):
            write_mask(states[row], masks[row])

    return write_masks
