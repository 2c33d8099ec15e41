"""Rule variants: a list of option sets, from which each new game draws one."""

import dataclasses
import itertools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from town_envs.checks import InputError, listed, one_of, shown, whole_number
from town_envs.core.layout import Layout

SPLITS = ("train", "validation", "test")
_SPLIT_WITH_COUNT = rf"({'|'.join(SPLITS)})(:[0-9]{{1,9}})?"
DEFAULT_COUNT, MAX_VARIANTS = 1000, 10_000
# These options say what an observation shows. They change no rule of the game.
VIEW_OPTIONS = ("history", "observe_rules")


class VariantError(InputError):
    """One variant is wrong, or cannot be played beside the others."""

    index = 0


def generated(game: Any, split: object, count: object) -> list[dict[str, Any]]:
    """Return the first `count` variants of one of the game's pinned splits."""
    if not game.has_module("variants"):
        raise InputError(f"{game.name} has no pinned variants: give a list of dicts of options")
    variants = game.module("variants").generate(one_of("split", split, SPLITS))
    return list(itertools.islice(variants, whole_number("count", count, 1, MAX_VARIANTS)))


def as_text(variants: object) -> str:
    """Return a split's name as it is, or a list of variants as JSON. Text is quick to compare."""
    if isinstance(variants, list | tuple):
        return f"[{', '.join(map(_as_json, listed('variants', variants, 1, MAX_VARIANTS)))}]"
    if isinstance(variants, str) and re.fullmatch(_SPLIT_WITH_COUNT, variants):
        return variants
    raise InputError(
        f"variants must be a list of dicts of options, or one of {', '.join(SPLITS)}, with a "
        f"count if wanted, as in train:10; not {shown(variants)}"
    )


def _as_json(variant: object) -> str:
    try:
        return json.dumps(variant, default=_plain)
    except (TypeError, ValueError):  # `rulesets_of` will refuse it, and give its index.
        return json.dumps(shown(variant))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return dict(value) if isinstance(value, Mapping) else shown(value)  # The game will refuse it.


def from_text(text: str) -> str | list[dict[str, Any]]:
    """Return what `as_text` was given, as plain values."""
    return json.loads(text) if text.startswith("[") else text


def _as_list(game: Any, text: str) -> list[dict[str, Any]]:
    variants = from_text(text)
    if isinstance(variants, list):
        return variants
    split, _, count = variants.partition(":")
    return generated(game, split, int(count or DEFAULT_COUNT))


def overridden(ruleset: Any, names: Collection[str]) -> list[str]:
    """Return the options among `names` that have no effect, because every variant sets them."""
    variants = _as_list(ruleset.game, ruleset.variants) if ruleset.variants and names else [{}]
    return [name for name in names if all(name in variant for variant in variants)]


def rulesets_of(base: Any, text: str) -> tuple[Any, ...]:
    """Return a `Ruleset` for each variant, or raise if one is wrong or cannot join the others."""
    shared, widest, members = base.option_values(), base.layout, []
    for index, variant in enumerate(_as_list(base.game, text)):
        try:
            member = _ruleset_of(variant, base, shared, widest)
        except ValueError as cause:
            error = VariantError(f"variants[{index}]: {cause}")
            error.index = index
            raise error from None
        widest = max(widest, member.layout, key=lambda layout: layout.size)
        members.append(member)
    return tuple(members)


def _ruleset_of(variant: Any, base: Any, shared: dict[str, Any], widest: Layout) -> Any:
    if not isinstance(variant, dict):
        raise InputError(f"a variant must be a dict of options, not {shown(variant)}")
    for key in variant.keys() & {"num_players", "variants", *VIEW_OPTIONS}:
        raise InputError(f"a variant may not set {key}, which all the games share")
    member, keys = base.game.ruleset(**shared | variant), ", ".join(variant)
    if member.action_count != base.action_count:
        raise InputError(
            f"with its {keys}, the game has {member.action_count} actions, not {base.action_count}"
        )
    # One variant's observation may have more fields than another's, but only at its end.
    for own, other in zip(member.layout.values(), widest.values(), strict=False):
        if (own.name, own.shape) != (other.name, other.shape):
            raise InputError(f"with its {keys}, the observation's field {other.name} changes size")
    return member


def described(variants: object) -> str:
    """Return the value of `variants` in a few words, for titles and messages."""
    return f"a list of {len(variants):,}" if isinstance(variants, list) else str(variants)
