"""The errors and warnings for an illegal action, and for a call at the wrong time."""

import warnings
from collections.abc import Mapping
from typing import Any

from gymnasium.error import ResetNeeded

from town_envs.checks import InputError, one_of, shown


class OutOfOrderError(ResetNeeded, InputError, RuntimeError):
    """The error for a call before `reset`, after the end of the game, or after `close`."""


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
    """Holds the `on_illegal` setting, and remembers whether its warning has been given."""

    def __init__(self, on_illegal: str) -> None:
        self.end_the_game = one_of("on_illegal", on_illegal, ("raise", "end")) == "end"
        self.has_warned = False

    def warn_once(self) -> None:
        if not self.has_warned:
            self.has_warned = True
            warnings.warn(
                "an illegal action ended a game: choose among the actions that the action mask "
                'allows, or pass on_illegal="raise" to see which action was illegal',
                stacklevel=3,
            )


def needs_game_starts_error(name: str) -> InputError:
    return InputError(
        f"{name} has a memory, but this call cannot tell it when a game begins: use the agent "
        "through act or evaluate, or as an environment's opponent"
    )
