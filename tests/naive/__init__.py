"""The rules of the three games, stated a second time as plainly as possible.

Nothing here imports `town_envs`, and nothing should: these modules are only worth comparing with
the engine while they share no code with it. They work on position dicts and move names, and never
change their arguments. Each game's module offers the same names:

    DEFAULTS                                every option with its default
    legal_moves(position, options)          sorted move names
    after(position, move, options, outcome) the next position; chance is read from `outcome`
    is_over(position, options)
    scores(position, options)
    ranks(position, options)                for each seat, how many seats are strictly above it
    rewards(before, position, options)      what the move from `before` to `position` paid
    is_possible_deal(position, options)

`options` must be complete, as in `DEFAULTS | changes`.
"""

from tests.naive import town66, town66_solo, town_builders

RULES = {"town66": town66, "town66_solo": town66_solo, "town_builders": town_builders}
