"""Writes a seat's observation and action mask. An observation is float32 or uint8."""

from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.checks import InputError, shown
from town_envs.core.game import Game, Ruleset
from town_envs.core.state import write_mask
from town_envs.jit import Kernel, State, compiled
from town_envs.jit.simd import as_levels, clear, constant_of, write_levels
from town_envs.jit.stack import empty

if TYPE_CHECKING:
    from town_envs.core.game import History, Observation

FLOAT32, UINT8 = np.dtype(np.float32), np.dtype(np.uint8)
MAX_STAGED = 16384  # the maximum length of an observation that is first built on the stack


def checked_dtype(dtype: Any, ruleset: Ruleset) -> np.dtype:
    """Check that `dtype` is one of NumPy's names for float32 or uint8, and return the dtype."""
    try:
        checked = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        checked = None
    if checked is None or checked not in (FLOAT32, UINT8):
        raise InputError(f"dtype must be float32 or uint8, not {shown(dtype)}")
    if checked == UINT8 and ruleset.layout.size > MAX_STAGED:
        raise InputError(f"dtype uint8 is for observations of at most {MAX_STAGED} values")
    return checked


def observation_writer(game: Game, dtype: np.dtype) -> Kernel:
    """Return the compiled function that writes observations of this dtype, for use in a kernel."""
    if dtype == FLOAT32:
        return show
    return _show_levels if getattr(game.observation, "WRITE_ONLY", False) else _show_rounded


@compiled
def show(
    observation: "Observation",
    history: "History",
    state: State,
    log: np.ndarray,
    seat: int,
    out: np.ndarray,
    mask: np.ndarray,
) -> None:
    write_observation(observation, history, state, log, seat, out)
    _show_mask(state, seat, mask)


@compiled
def write_observation(
    observation: "Observation",
    history: "History",
    state: State,
    log: np.ndarray,
    seat: int,
    out: np.ndarray,
) -> None:
    clear(out[constant_of(observation, "ALWAYS_WRITTEN") : len(out) - history.observed(state)])
    observation.observe(state, seat, out)
    history.observe(state, seat, log, out)


@compiled
def _show_levels(
    observation: "Observation",
    history: "History",
    state: State,
    log: np.ndarray,
    seat: int,
    out: np.ndarray,
    mask: np.ndarray,
) -> None:
    clear(out[constant_of(observation, "ALWAYS_WRITTEN") : len(out) - history.observed(state)])
    observation.observe(state, seat, as_levels(out))
    history.observe(state, seat, log, as_levels(out))
    _show_mask(state, seat, mask)


@compiled
def _show_rounded(
    observation: "Observation",
    history: "History",
    state: State,
    log: np.ndarray,
    seat: int,
    out: np.ndarray,
    mask: np.ndarray,
) -> None:
    values = empty(MAX_STAGED, np.float32)[: len(out)]
    show(observation, history, state, log, seat, values, mask)
    write_levels(out, values)


@compiled
def _show_mask(state: State, seat: int, mask: np.ndarray) -> None:
    if seat == state.to_move:
        write_mask(state, mask)
    else:
        clear(mask)
