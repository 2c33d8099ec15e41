"""What every environment does about a call out of order or an illegal action."""

import warnings
from collections.abc import Mapping
from typing import Any

from gymnasium.error import ResetNeeded

from town_envs.checks import InputError, one_of, shown


class OutOfOrderError(ResetNeeded, InputError, RuntimeError):
    """A call before `reset`, after the game's end, or after `close`."""


def not_reset_yet() -> OutOfOrderError:
    return OutOfOrderError("there is no game yet: call reset() first")


def game_is_over() -> OutOfOrderError:
    return OutOfOrderError("the game is over: call reset() to start another")


def reset_options(options: object) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"reset's options must be a dict, not {shown(options)}")
    return options


class IllegalActions:
    """The `on_illegal` setting."""

    def __init__(self, on_illegal: str) -> None:
        self.end_the_game = one_of("on_illegal", on_illegal, ("raise", "end")) == "end"
        self.has_warned = False

    def warn_once(self) -> None:
        if not self.has_warned:
            self.has_warned = True
            warnings.warn(
                "an illegal action ended a game: choose among the actions that the action mask "
                'allows, or pass on_illegal="raise" to be told which it was',
                stacklevel=3,
            )


def needs_whole_games(name: str) -> InputError:
    return InputError(
        f"{name} has a memory, and cannot tell here where games begin: use it through act or "
        "evaluate, or as an environment's opponent"
    )
