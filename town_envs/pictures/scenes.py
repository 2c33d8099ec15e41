"""Calls a game's `drawing` and `wording` modules, and passes them only what a seat may see."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from town_envs.checks import InputError
from town_envs.core.game import Game, Position, Ruleset
from town_envs.pictures.canvas import CARD, INK, Box, Canvas

Line: TypeAlias = tuple[str, list[str]]  # a title, and an entry for every seat


class Choice(NamedTuple):
    """How a person makes one legal move in the browser.

    Attributes:
        label: A description of the move.
        ways: The series of clicks that make the move. A click is the name of a spot in the drawing.
            Any other text is shown as a button.
    """

    label: str
    ways: list[tuple[str, ...]]


class Report(NamedTuple):
    """The log's text for a move, which follows the mover's name, and the spots that it changed."""

    words: str
    marks: list[str]


class Event(NamedTuple):
    """Something that happened to a seat without a move.

    If `seat` is None, it is why the game ended.
    """

    seat: int | None
    words: str


class Scoring(NamedTuple):
    """How a finished game was decided.

    Attributes:
        score: Every seat's score.
        parts: Lines that add up to the score, if the score is a sum.
        verdict: A sentence that says how the scores decide the game.
        tie_break: What decides between equal scores. It is shown only for the seats that are tied.
    """

    score: Line
    parts: list[Line]
    verdict: str
    tie_break: Line | None = None


class Drawing(Protocol):
    """A game's optional `drawing.py`, which every render mode except `ansi` needs.

    The module may also have `draw_narrow(view, options, names, seat)`, for phones. That function
    draws the same spots in a picture that is `NARROW` wide, with the spots that `seat` clicks near
    the top.
    """

    def draw(self, view: Position, options: Any, names: Sequence[str]) -> Canvas:
        """Draw a position. The size of the picture must depend only on the options."""


class Wording(Protocol):
    """A game's optional `wording.py`. The browser game and replays need it, and also `drawing.py`.

    The module may also have these functions:

    - `events(before, after, options)` lists the `Event`s between two views. `before` is None at the
      start of the game.
    - `warning(view, options)` returns one line of text if the end of the game is near.
    - `changed(name, options)` returns a clause that describes an option that is not at its default.
    - `legend(options)` tells a text agent how to read positions and moves.
    """

    TITLE: str
    SUMMARY: str

    def rules(self, options: Any) -> Mapping[str, str]:
        """Return the rules as paragraphs, each under its heading."""

    def choice(self, view: Position, options: Any, move: str) -> Choice: ...

    def prompt(
        self, view: Position, options: Any, clicked: Sequence[str], moves: Sequence[str]
    ) -> str:
        """Say what to click next. `moves` are the moves still possible after `clicked`."""

    def report(self, before: Position, move: str, after: Position) -> Report:
        """Describe a move. `move` is its full name, so reveal only what the two views show."""

    def scoring(self, view: Position, options: Any, scores: Sequence[int]) -> Scoring: ...


def view_of(ruleset: Ruleset, position: Position, seat: int | None) -> Position:
    """Return the position as `seat` sees it. If `seat` is None, nothing is hidden."""
    return position if seat is None else ruleset.game.notation.seen_by(position, seat)


def wording_of(game: Game) -> Wording:
    return _module(game, "wording", "the browser game and replays")


def drawing_of(game: Game) -> Drawing:
    return _module(game, "drawing", "pictures")


def picture(
    ruleset: Ruleset,
    position: Position,
    seat: int | None,
    names: Sequence[str] | None = None,
    marks: Sequence[str] = (),
    *,
    narrow: bool = False,
) -> Canvas:
    names = names or [f"Seat {number}" for number in range(ruleset.num_players)]
    view, drawing = view_of(ruleset, position, seat), drawing_of(ruleset.game)
    if narrow and hasattr(drawing, "draw_narrow"):
        canvas: Canvas = drawing.draw_narrow(view, ruleset.options, names, seat or 0)
    else:
        canvas = drawing.draw(view, ruleset.options, names)
    for name in marks:
        if spot := canvas.spots.get(name):
            _mark(canvas, spot.box)
            canvas.spots[name] = spot._replace(label=f"{spot.label}, new")
    return canvas


def _mark(canvas: Canvas, box: Box) -> None:
    canvas.rect(box.grown(3), "none", min(box.width / 6 + 3, 15), stroke=INK, stroke_width=2.5)
    # The browser also outlines clickable spots. So a spot that is large enough gets a star as well.
    if (side := min(box.width, box.height)) > 40:
        with canvas.placed(box.x + side * 0.16, box.y + side * 0.16, side / 80):
            canvas.circle(0, 0, 10, INK, stroke=CARD, stroke_width=1.5)
            canvas.path("M0-7Q1-1 7 0Q1 1 0 7Q-1 1-7 0Q-1-1 0-7z", CARD)


def report(
    ruleset: Ruleset, before: Position, move: str, after: Position, seat: int | None
) -> Report:
    earlier, later = view_of(ruleset, before, seat), view_of(ruleset, after, seat)
    return wording_of(ruleset.game).report(earlier, move, later)


def events_between(
    ruleset: Ruleset, before: Position | None, after: Position, seat: int | None
) -> list[Event]:
    if not (tell := getattr(wording_of(ruleset.game), "events", None)):
        return []
    earlier = before and view_of(ruleset, before, seat)
    return list(tell(earlier, view_of(ruleset, after, seat), ruleset.options))


def warning_at(ruleset: Ruleset, position: Position, seat: int | None) -> str:
    warn = getattr(wording_of(ruleset.game), "warning", None)
    return warn(view_of(ruleset, position, seat), ruleset.options) if warn else ""


def changes(ruleset: Ruleset) -> list[str]:
    """Return a clause for each option that makes the rules differ from the default rules."""
    game, defaults = ruleset.game, ruleset.game.ruleset().option_values()
    in_words = game.has_module("wording") and getattr(wording_of(game), "changed", None)
    clauses = [
        in_words(name, ruleset.options)
        if in_words
        else f"the option {name} is {json.dumps(value)} instead of {json.dumps(defaults[name])}"
        for name, value in ruleset.option_values().items()
        if name not in ("num_players", "observe_rules") and value != defaults[name]
    ]
    return [clause for clause in dict.fromkeys(clauses) if clause]


def _module(game: Game, name: str, feature: str) -> Any:
    if not game.has_module(name):
        raise InputError(
            f"{game.name} has no {name}.py in its package {game.package}, which {feature} need; "
            "render_mode='ansi' shows any game as text"
        )
    return game.module(name)
