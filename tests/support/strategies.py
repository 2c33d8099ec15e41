"""Hypothesis strategies for seeds and for complete, valid options of each game."""

from string import ascii_letters, digits

from hypothesis import strategies as st

from tests.naive import town_builders

SKILLS = ["vp", "anywhere", "extend", "cubes", "same_town", "move", "swap", "none"]

seeds = st.integers(0, 2**32 - 1)
rewards = st.sampled_from(["rank", "win"])


def town66_options(num_players=None):
    return st.fixed_dictionaries(
        {
            "num_players": st.integers(2, 4) if num_players is None else st.just(num_players),
            # Only a small cap is ever reached in play.
            "max_exchanges": st.integers(0, 2) | st.integers(0, 100),
            "draw_after_last_tile": st.booleans(),
            "reward": rewards,
        }
    )


def town66_solo_options():
    return st.fixed_dictionaries({"flips": st.integers(0, 6)})


def custom_characters(num_players):
    character = st.fixed_dictionaries(
        {
            "name": st.text(ascii_letters + digits + "_", min_size=1, max_size=20),
            "invest": st.integers(1, 6),
            "skill": st.sampled_from(SKILLS),
        }
    )
    return st.lists(
        character, min_size=num_players + 1, max_size=12, unique_by=lambda each: each["name"]
    )


@st.composite
def town_builders_options(draw, num_players=None):
    if num_players is None:
        num_players = draw(st.integers(3, 5))
    rows = draw(st.integers(1, 8))
    standard_characters = st.just(town_builders.DEFAULTS["characters"])
    return {
        "num_players": num_players,
        "start_cubes": draw(st.integers(0, 10)),
        "row_slots": draw(st.lists(st.integers(1, 4), min_size=rows, max_size=rows)),
        "row_vp": draw(st.lists(st.integers(0, 50), min_size=rows, max_size=rows)),
        "colours": draw(st.sampled_from([3, 4])),
        "colour_bonus": draw(st.sampled_from(["all_tied", "max_only"])),
        "characters": draw(standard_characters | custom_characters(num_players)),
        "start_vp": draw(st.lists(st.integers(0, 10), min_size=num_players, max_size=5)),
        "last_round": draw(st.sampled_from(["cut", "finish"])),
        "reward": draw(rewards),
    }


def game_options(game, num_players=None):
    """Options for `game`, at any player count unless one is given. Solo ignores the count."""
    if game == "town66_solo":
        return town66_solo_options()
    return {"town66": town66_options, "town_builders": town_builders_options}[game](num_players)
