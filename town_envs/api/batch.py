"""Many games stepped at once, each for whichever seat is to move."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.api.misuse import IllegalActions, OutOfOrderError, not_reset_yet
from town_envs.core.chance import derive, derive_keys, seed_key
from town_envs.core.checks import flag, listed, whole_number
from town_envs.core.compiling import Kernel, State, kernel
from town_envs.core.crew import Crew, Job, next_share
from town_envs.core.game import Game, Position
from town_envs.core.kernels import show
from town_envs.core.memory import check_fits
from town_envs.core.outcome import play_and_pay, start
from town_envs.core.state import NOBODY, is_legal, is_over, random_move
from town_envs.core.states import States
from town_envs.games import find_game


class Step(NamedTuple):
    """Where a game has just ended, the first three fields tell of the new one."""

    observation: np.ndarray  # float32 [num_envs, observation size]
    action_mask: np.ndarray  # int8 [num_envs, actions]
    to_move: np.ndarray  # int64 [num_envs]
    rewards: np.ndarray  # float32 [num_envs, seats]
    terminated: np.ndarray  # bool [num_envs]
    illegal: np.ndarray  # bool [num_envs]: an illegal action ended the game


@kernel
def _step_all(game: Game) -> Kernel:
    rules, observation = game.rules, game.observation

    def step_all(
        job: Job, states: State, ended: State, ended_by: np.ndarray, actions: np.ndarray, *out: Any
    ) -> None:
        observations, masks, to_move, rewards, terminated, illegal = out
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                state = states[i]
                mover = state.to_move
                play_and_pay(rules, state, actions[i], rewards[i])
                terminated[i], illegal[i] = is_over(state), state.offender != NOBODY
                ended_by[i] = mover if is_over(state) else NOBODY
                if is_over(state):
                    ended[i] = state
                    start(rules, state)
                to_move[i] = state.to_move
                show(observation, state, state.to_move, observations[i], masks[i])
            share = next_share(job, share)

    return step_all


@kernel
def _check_all(game: Game) -> Kernel:
    def check_all(job: Job, states: State, actions: np.ndarray, suspect: np.ndarray) -> None:
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                if not is_legal(states[i], actions[i]):
                    suspect[0] = True
            share = next_share(job, share)

    return check_all


@kernel
def _sample_all(game: Game) -> Kernel:
    def sample_all(job: Job, states: State, key: np.uint64, call: int, actions: np.ndarray) -> None:
        stream = derive(key, call)
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                actions[i] = random_move(states[i], derive(stream, i))
            share = next_share(job, share)

    return sample_all


class RandomActions:
    """Uniform legal actions for a batch, from a stream apart from the games' own chance."""

    def __init__(self, states: States, crew: Crew, seed: int | None) -> None:
        self._states, self._crew = states, crew
        self.seed(seed)

    def seed(self, seed: int | None) -> None:
        self._key, self._calls = seed_key(seed, "samples"), 0

    def sample(self) -> np.ndarray:
        states, actions = self._states, np.empty(len(self._states), np.int64)
        self._calls += 1
        self._crew.run(_sample_all(states.game), states.records, self._key, self._calls, actions)
        return actions


class Batch:
    """`num_envs` games, each restarted as it ends. Results do not depend on `threads`.

    With `copy=False`, each step overwrites the arrays that the one before returned.
    """

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        *,
        seed: int | None = None,
        threads: int = 1,
        copy: bool = True,
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        self.ruleset = find_game(game).ruleset(**options)
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.num_players = self.ruleset.num_players
        self.observation_layout = self.ruleset.layout
        self._copy = flag("copy", copy)
        self._illegal_actions = IllegalActions(on_illegal)
        check_fits(self.ruleset, self.num_envs, steps_held=2 if copy else 1)
        self._crew = Crew(whole_number("threads", threads, 1, 256), self.num_envs)
        self._key, self._resets = seed_key(seed, "deals"), 0
        self.states = States(self.ruleset, self.num_envs)
        self._ended = self.states.copies(np.arange(self.num_envs))
        self._ended_by = np.full(self.num_envs, NOBODY, np.int8)
        self._rows = np.arange(self.num_envs)
        self._random = RandomActions(self.states, self._crew, seed)
        self._reused: Step | None = None
        self._started = self._closed = False

    def reset(self, seed: int | None = None, positions: Sequence[Position] | None = None) -> Step:
        """Deal every game anew, or start each from a position."""
        if self._closed:
            self.started()
        key, number = (self._key, self._resets) if seed is None else (seed_key(seed, "deals"), 0)
        keys = derive_keys(derive_keys(key, self._rows), np.array([number]))
        if positions is None:
            self.states.deal(self._rows, keys)
        else:
            self._load(positions, keys)
        if seed is not None:
            self._random.seed(seed)
        self._key, self._resets, self._started = key, number + 1, True
        self._ended_by[:] = NOBODY
        self._reused = None
        step = self._new_step(*self.states.observe(self._rows))
        step.to_move[:] = self.states.to_move
        self._reused = None if self._copy else step
        return step

    def step(self, actions: Any) -> Step:
        """Make one move in every game."""
        states = self.started()
        actions = self._checked(actions)
        step = self._reused or self._new_step(
            np.empty((self.num_envs, self.ruleset.layout.size), np.float32),
            np.empty((self.num_envs, self.ruleset.action_count), np.int8),
        )
        ended = self._ended.records, self._ended_by
        self._crew.run(_step_all(states.game), states.records, *ended, actions, *step)
        return step

    def sample_actions(self) -> np.ndarray:
        """An action for each game, uniform over its legal moves."""
        self.started()
        return self._random.sample()

    def final_observation(self, i: int, seat: int | None = None) -> np.ndarray:
        """The last observation of game `i`, which the latest step ended.

        It is for `seat`, or else for the seat that made the last move.
        """
        row = self._ended_row(i)
        viewer = self._ended_by[row] if seat is None else seat
        seat = whole_number("seat", viewer, 0, self.num_players - 1)
        observation: np.ndarray = self._ended.observe(np.array([row]), np.array([seat]))[0][0]
        return observation

    def final_position(self, i: int) -> Position:
        """The last position of game `i`, which the latest step ended."""
        return self._ended.position(self._ended_row(i))

    def position(self, i: int) -> Position:
        return self.started().position(i)

    def action_name(self, i: int, action: int) -> str:
        return self.started().action_name(i, action)

    def action_id(self, i: int, name: str) -> int:
        return self.started().action_id(i, name)

    def state(self) -> np.ndarray:
        """Each game's full-information vector."""
        return self.started().reveal(self._rows)

    def close(self) -> None:
        self._closed = True
        self._crew.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def started(self) -> States:
        if self._closed:
            raise OutOfOrderError("this batch is closed")
        if not self._started:
            raise not_reset_yet()
        return self.states

    def _new_step(self, observations: np.ndarray, masks: np.ndarray) -> Step:
        count = self.num_envs
        rewards = np.zeros((count, self.num_players), np.float32)
        flags = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        return Step(observations, masks, np.empty(count, np.int64), rewards, *flags)

    def _load(self, positions: Sequence[Position], keys: np.ndarray) -> None:
        loaded = States(self.ruleset, self.num_envs)
        for row, position in enumerate(listed("positions", positions, len(keys), len(keys))):
            try:
                loaded.load(row, position, keys[row])
            except ValueError as error:
                raise ValueError(f"position {row}: {error}") from None
        self.states.records[:] = loaded.records

    def _checked(self, actions: Any) -> np.ndarray:
        states = self.states
        checked = states.checked_actions(self._rows, actions)
        suspect = np.zeros(1, np.bool_)
        self._crew.run(_check_all(states.game), states.records, checked, suspect)
        if suspect[0] and self._illegal_actions.end_the_game:
            self._illegal_actions.warn_once()
        elif suspect[0]:
            states.require_legal(self._rows, checked)
        return checked

    def _ended_row(self, i: int) -> int:
        row = whole_number("a game's index", i, 0, self.num_envs - 1)
        if self._ended_by[row] == NOBODY:
            raise ValueError(f"game {row} did not end on the latest step")
        return row
