"""Whatever the readers are given, the result is a playable game or a `ValueError`."""

import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.games.test_naive_agreement import repeatable
from tests.games.test_observations import edited
from tests.naive import RULES
from tests.naive.common import TILES
from tests.support.singles import every_game, make, started, walk

WORDS = [".", "place", "discard", "over", "skill", "invest", "take", "red", "planner", "broker"]
plausible = st.integers(-1, 6) | st.sampled_from(WORDS + TILES) | st.lists(st.integers(0, 2))
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
anything = st.recursive(
    leaves | plausible,
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@functools.cache
def played_positions(game):
    return [env.position() for env in walk(started(game, seed=11))]


def parts(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from parts(value[key], (*path, key))


def damaged(data, value):
    """`value` with one part replaced, most often by something that might pass."""
    path, old = data.draw(st.sampled_from(list(parts(value))[1:]))
    choices = [plausible, anything]
    if isinstance(old, list):
        choices += [st.permutations(old), st.just(old[1:]), st.just(old + old[-1:])]
    elif isinstance(old, str) and " " in old:
        entries = old.split(" ")
        place = data.draw(st.integers(0, len(entries) - 1))
        entries[place] = data.draw(st.sampled_from([".", "", entries[place] + "*", *TILES[::5]]))
        choices = [st.just(" ".join(entries))]
    return edited(value, *path, to=data.draw(data.draw(st.sampled_from(choices))))


def assert_plays_by_the_rules(env, game):
    for _ in walk(env):
        position = env.position()
        assert sorted(env.legal_moves().values()) == RULES[game].legal_moves(position, env.options)
        assert env.scores() == RULES[game].scores(position, env.options)
        assert env.state() in env.state_space


@every_game
def test_damaged_positions(game):
    env, outcomes = started(game), set()

    @repeatable(max_examples=150)
    @given(st.data())
    def check(data):
        position = data.draw(st.sampled_from(played_positions(game)))
        for _ in range(data.draw(st.integers(1, 2))):
            position = damaged(data, position)
        before = env.position()
        try:
            env.reset(seed=0, options={"position": position})
        except ValueError:
            outcomes.add("refused")
            assert env.position() == before
            return
        outcomes.add("loaded")
        if game == "town66":
            position["hands"] = list(map(sorted, position["hands"]))
        assert env.position() == position
        assert_plays_by_the_rules(env, game)

    check()
    assert outcomes == {"refused", "loaded"}


@every_game
@repeatable(max_examples=40)
@given(position=anything)
def test_what_is_no_position_at_all(game, position):
    with pytest.raises(ValueError, match="position"):
        started(game, position=[position] if position is None else position)


@every_game
@repeatable(max_examples=40)
@given(data=st.data())
def test_damaged_options(game, data):
    options = damaged(data, RULES[game].DEFAULTS)
    try:
        env = make(game, **options)
    except ValueError:
        return
    env.reset(seed=0)
    assert env.options.items() >= options.items()
    assert_plays_by_the_rules(env, game)


@every_game
@repeatable(max_examples=100)
@given(data=st.data())
def test_damaged_move_names(game, data):
    env = started(game, position=data.draw(st.sampled_from(played_positions(game)[:-1])))
    legal = RULES[game].legal_moves(env.position(), env.options)
    name = data.draw(st.sampled_from(legal))
    place = data.draw(st.integers(0, len(name)))
    typo = st.text("0123456 ,-*AFa\n", max_size=1).map(
        lambda x: name[:place] + x + name[place + 1 :]
    )
    name = data.draw(typo | anything)
    if name in legal:
        assert env.action_name(env.action_id(name)) == name
    else:
        with pytest.raises(ValueError, match="is illegal"):
            env.action_id(name)
