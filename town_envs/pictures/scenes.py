"""The one way to a game's drawing and guide: both are shown a seat's view and nothing more."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from town_envs.core.game import Game, Position, Ruleset
from town_envs.pictures.canvas import INK, Canvas


class Choice(NamedTuple):
    """How a person makes a legal move: any of `ways`, each a series of clicks.

    A click is the name of a spot in the drawing. Any other text is shown as a button.
    """

    label: str
    ways: list[tuple[str, ...]]


class Report(NamedTuple):
    """A move as the log tells it, after the mover's name, and the spots that it changed."""

    words: str
    marks: list[str]


class Scoring(NamedTuple):
    """Lines that each have an entry for every seat, and how they decide the game."""

    lines: list[tuple[str, list[str]]]
    verdict: str


class Drawing(Protocol):
    """A game's `drawing.py`. Optional: the picture modes need it."""

    def draw(self, view: Position, options: Any, names: Sequence[str]) -> Canvas:
        """A picture whose size depends on the options alone."""


class Guide(Protocol):
    """A game's `guide.py`. Optional: the table and replays need it, and a drawing."""

    TITLE: str
    SUMMARY: str

    def rules(self, options: Any) -> Mapping[str, str]:
        """Paragraphs by heading."""

    def choice(self, view: Position, options: Any, move: str) -> Choice: ...

    def prompt(
        self, view: Position, options: Any, clicked: Sequence[str], moves: Sequence[str]
    ) -> str:
        """What to do next, after the clicks so far, which leave `moves` within reach."""

    def report(self, before: Position, move: str, after: Position) -> Report:
        """`move` is the full name: tell no more of it than the two views show."""

    def scoring(self, view: Position, options: Any, scores: Sequence[int]) -> Scoring: ...


def view_of(ruleset: Ruleset, position: Position, seat: int | None) -> Position:
    """What `seat` sees, or with no seat what a spectator does: everything."""
    return position if seat is None else ruleset.game.notation.seen_by(position, seat)


def guide_of(game: Game) -> Guide:
    return _module(game, "guide", "the table and replays")


def drawing_of(game: Game) -> Drawing:
    return _module(game, "drawing", "pictures")


def picture(
    ruleset: Ruleset,
    position: Position,
    seat: int | None,
    names: Sequence[str] | None = None,
    marks: Sequence[str] = (),
) -> Canvas:
    names = names or [f"Seat {number}" for number in range(ruleset.num_players)]
    view = view_of(ruleset, position, seat)
    canvas = drawing_of(ruleset.game).draw(view, ruleset.options, names)
    for name in marks:
        if spot := canvas.spots.get(name):
            radius = min(spot.box.width / 6 + 3, 15)
            canvas.rect(spot.box.grown(3), "none", radius, stroke=INK, stroke_width=2.5)
    return canvas


def report(
    ruleset: Ruleset, before: Position, move: str, after: Position, seat: int | None
) -> Report:
    earlier, later = view_of(ruleset, before, seat), view_of(ruleset, after, seat)
    return guide_of(ruleset.game).report(earlier, move, later)


def _module(game: Game, name: str, feature: str) -> Any:
    if not game.has_module(name):
        raise ValueError(
            f"{game.name} has no {name}.py in its package {game.package}, which {feature} need; "
            "render_mode='ansi' shows any game as text"
        )
    return game.module(name)
