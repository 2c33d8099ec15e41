"""Builds frames. A frame is one moment of a game, as the page shows it to a seat or a spectator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from town_envs.checks import whole_number
from town_envs.core.measures import win_shares
from town_envs.pictures import scenes
from town_envs.pictures.canvas import Canvas
from town_envs.pictures.panels import SEAT_COLOURS, lettering_on, ordinal
from town_envs.records import Record


def seat_in(record: Record, seat: object) -> int | None:
    return None if seat is None else whole_number("seat", seat, 0, len(record.players) - 1)


def moment(record: Record, turn: object, seat: object, names: Sequence[str]) -> dict[str, Any]:
    """Check a page's request to look back at `turn` from `seat`, and return that frame."""
    moves = len(record.moves)
    asked_for = whole_number("turn", turn, 0, moves), seat_in(record, seat)
    return frame(record, *asked_for, names) | {"moves": moves}


def frame(record: Record, turn: int, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    """Return the frame of the game after `turn` moves."""
    ruleset, positions, moves = record.ruleset, record.positions, record.moves[:turn]
    wording = scenes.wording_of(ruleset.game)
    reports = [
        scenes.report(ruleset, positions[number], move.name, positions[number + 1], seat)
        for number, move in enumerate(moves)
    ]
    # Highlight everything that has changed since the seat's own last move.
    own = [number + 1 for number, move in enumerate(moves) if seat in (move.seat, None)]
    news = reports[min(max(own, default=0), turn - 1) :]
    marks = list(dict.fromkeys(mark for report in news for mark in report.marks))
    wide, narrow = (
        scenes.picture(ruleset, positions[turn], seat, names, marks, narrow=is_narrow)
        for is_narrow in (False, True)
    )
    events = [
        scenes.events_between(ruleset, before, after, seat)
        for before, after in zip([None, *positions], positions[: turn + 1], strict=False)
    ]
    changes = scenes.changes(ruleset)
    changed = {"Changed rules": f"Under these rules, {'; '.join(changes)}."} if changes else {}
    return {
        "title": wording.TITLE,
        "changes": changes,
        "rules": {**changed, **wording.rules(ruleset.options)},
        "names": list(names),
        "colours": [[colour, lettering_on(colour)] for colour in SEAT_COLOURS[: len(names)]],
        "seat": seat,
        "turn": turn,
        **_board(wide),
        "narrow": _board(narrow),
        "warning": scenes.warning_at(ruleset, positions[turn], seat),
        "log": [[move.seat, report.words] for move, report in zip(moves, reports, strict=True)],
        "events": events,
        "result": _result(record, seat, names, events) if turn == len(record.moves) else None,
    }


def _board(canvas: Canvas) -> dict[str, Any]:
    return {
        "picture": canvas.svg(),
        "size": [canvas.width, canvas.height],
        "spots": {name: spot._asdict() for name, spot in canvas.spots.items()},
    }


def _result(
    record: Record, seat: int | None, names: Sequence[str], events: list[list[scenes.Event]]
) -> dict[str, Any] | None:
    if record.result is None:
        return None
    ruleset, scores, ranks = record.ruleset, record.result["scores"], record.result["ranks"]
    view = scenes.view_of(ruleset, record.positions[-1], seat)
    scoring = scenes.wording_of(ruleset.game).scoring(view, ruleset.options, scores)
    outcome = [scoring.score]
    if ruleset.game.is_solo:
        headline = f"{names[0]} scored {scores[0]}."
    else:
        shares = win_shares(np.array([ranks]))[0]
        winners = [
            name if names.count(name) == 1 else f"{name} (seat {number})"
            for number, name in enumerate(names)
            if shares[number]
        ]
        headline = f"{' and '.join(winners)} {'won' if len(winners) == 1 else 'shared the win'}."
        outcome.insert(0, ("Place", [ordinal(rank) for rank in ranks]))
    reasons = [f"{words}." for happened in events for whose, words in happened if whose is None]
    return {
        "headline": headline,
        "reason": " ".join(reasons),
        "outcome": outcome,
        "parts": scoring.parts,
        "tie_break": _tie_break(scoring.tie_break, scores),
        "verdict": scoring.verdict,
    }


def _tie_break(line: scenes.Line | None, scores: list[int]) -> scenes.Line | None:
    """Return the tie-break with entries only for the tied seats, or None if no seats are tied."""
    is_tied = [scores.count(score) > 1 for score in scores]
    if line is None or not any(is_tied):
        return None
    title, entries = line
    shown = [entry if tied else "–" for entry, tied in zip(entries, is_tied, strict=True)]
    return f"Tie-break: {title}", shown
