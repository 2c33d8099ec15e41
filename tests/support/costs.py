"""Each game's networks, searches and trainers take seconds to compile.

`make test` tries them on TOWN66, and leaves the other games' to `make test-slow`.
"""

import pytest


def slow_if(is_slow, *values):
    return pytest.param(*values, marks=[pytest.mark.slow] * bool(is_slow))


def by_game(rows):
    """For rows of parameters that begin with a game."""
    return [slow_if(row[0].removesuffix("-v0") != "town66", *row) for row in rows]


def by_agent(names, rows):
    """Each name before each row. Only the players with a network are costly."""
    return [
        slow_if(
            "expert-v0" in name or (name.startswith(("ppo", "expert")) and row[0] != "town66"),
            name,
            *row,
        )
        for name in names
        for row in rows
    ]
