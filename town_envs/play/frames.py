"""One moment of a game, as the page shows it to a seat or to a spectator."""

from collections.abc import Sequence
from typing import Any

from town_envs.pictures import scenes
from town_envs.pictures.panels import SEAT_COLOURS, lettering_on, ordinal
from town_envs.records import Record


def frame(record: Record, turn: int, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    """The game after `turn` moves."""
    ruleset, positions, moves = record.ruleset, record.positions, record.moves[:turn]
    guide = scenes.guide_of(ruleset.game)
    reports = [
        scenes.report(ruleset, positions[number], move.name, positions[number + 1], seat)
        for number, move in enumerate(moves)
    ]
    # A seat is shown all that has changed since its own last move.
    own = [number + 1 for number, move in enumerate(moves) if seat in (move.seat, None)]
    news = reports[min(max(own, default=0), turn - 1) :]
    marks = list(dict.fromkeys(mark for report in news for mark in report.marks))
    canvas = scenes.picture(ruleset, positions[turn], seat, names, marks)
    return {
        "title": guide.TITLE,
        "rules": guide.rules(ruleset.options),
        "names": list(names),
        "colours": [[colour, lettering_on(colour)] for colour in SEAT_COLOURS[: len(names)]],
        "seat": seat,
        "turn": turn,
        "picture": canvas.svg(),
        "size": [canvas.width, canvas.height],
        "spots": {name: spot._asdict() for name, spot in canvas.spots.items()},
        "log": [[move.seat, report.words] for move, report in zip(moves, reports, strict=True)],
        "result": _result(record, seat, names) if turn == len(record.moves) else None,
    }


def _result(record: Record, seat: int | None, names: Sequence[str]) -> dict[str, Any] | None:
    if record.result is None:
        return None
    ruleset, scores, ranks = record.ruleset, record.result["scores"], record.result["ranks"]
    view = scenes.view_of(ruleset, record.positions[-1], seat)
    lines, verdict = scenes.guide_of(ruleset.game).scoring(view, ruleset.options, scores)
    if ruleset.game.is_solo:
        headline = f"{names[0]} scored {scores[0]}."
    else:
        winners = [
            name if names.count(name) == 1 else f"{name} (seat {number})"
            for number, name in enumerate(names)
            if ranks[number] == 0
        ]
        headline = f"{' and '.join(winners)} {'won' if len(winners) == 1 else 'shared the win'}."
        lines = [*lines, ("Place", [ordinal(rank) for rank in ranks])]
    return {"headline": headline, "lines": lines, "verdict": verdict}
