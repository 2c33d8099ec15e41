"""`rule_variants`: the pinned sets of rules for training and for testing generalisation."""

from typing import Any

from town_envs.core.game import Game
from town_envs.core.variants import DEFAULT_COUNT, generated
from town_envs.games import find_game


def rule_variants(game: str | Game, split: str, count: int = DEFAULT_COUNT) -> list[dict[str, Any]]:
    """Return rule sets from one of a game's pinned splits, to pass as `variants`.

    The three splits share no rule set, and they are the same in every release. A smaller `count`
    gives the start of the list that a larger `count` gives.

    Args:
        game: The game's name. Among the built-in games, only `"town_builders"` has splits.
        split: `"train"`, `"validation"` or `"test"`.
        count: The number of variants, from 1 to 10,000.

    Returns:
        One dict of options for each variant. The dicts leave out `num_players`, and they are valid
        for every number of players.

    Raises:
        ValueError: If the game has no splits, or if `split` or `count` is wrong.

    Example:
        >>> import town_envs
        >>> rules = town_envs.rule_variants("town_builders", "train", count=10)
        >>> games = town_envs.batch("town_builders", 64, variants=rules, observe_rules=True)
        >>> step = games.reset(seed=0)
        >>> games.options_of(7)["row_vp"] in [variant["row_vp"] for variant in rules]
        True
    """
    return generated(find_game(game), split, count)
