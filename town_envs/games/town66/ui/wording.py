"""The text that people read about TOWN66, and the clicks that make each move in the browser."""

from collections import Counter
from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.tiles.ui.artwork import tile_label
from town_envs.games.tiles.ui.wording import NOTATION, PLACING, TILES, tile_on
from town_envs.games.town66.options import Options
from town_envs.pictures.panels import counted, ordinal
from town_envs.pictures.scenes import Choice, Report, Scoring

TITLE = "TOWN66"
SUMMARY = "Build one town together, and be left with the fewest tiles when it runs out of room."


def rules(options: Options) -> dict[str, str]:
    last = "" if options.draw_after_last_tile else " You do not draw after your last tile."
    return {
        "The aim": "End with fewer tiles in your hand than anyone else. If that is level, whoever "
        "went out later is ahead.",
        "The tiles": TILES,
        "Placing": PLACING,
        "Your turn": "Place a tile and draw another. Then keep your hand as it is, or discard one "
        "tile and play on with fewer: nearer to winning, but sooner stuck. Once the bag is empty "
        f"there is no drawing or discarding.{last}",
        "Exchanging": "Before placing, you may return three tiles of one colour or one shape to "
        f"the bag and draw three, up to {counted(options.max_exchanges, 'time')} a turn, unless "
        "the bag is empty.",
        "Going out": "You go out by ending a turn with no tiles, or by retiring when none of "
        "yours fits. The game lasts until everyone is out.",
    }


def legend(options: Options) -> str:
    return (
        f"{NOTATION} C? is a tile of which you see only the colour. Every tile that is neither in "
        "the town nor in a hand is in the bag, where discarded tiles go too."
    )


def changed(name: str, options: Options) -> str:
    return {
        "max_exchanges": f"a turn allows {counted(options.max_exchanges, 'exchange')}",
        "draw_after_last_tile": "you do not draw after your last tile",
        "reward": "only winning counts",
        "history": "",
    }[name]


def choice(view: Position, options: Options, move: str) -> Choice:
    match move.split():
        case ["place", tile, cell]:
            return Choice(f"Place {tile_on(tile, cell)}", [(f"tile {tile}", f"cell {cell}")])
        case ["discard", tile]:
            return Choice(f"Discard the {tile_label(tile)}", [(f"tile {tile}",)])
        case ["exchange", *tiles]:
            label = f"Exchange {', '.join(tiles)}"
        case _:
            label = "Keep my hand" if move == "keep" else "Retire"
    return Choice(label, [(label,)])


def prompt(view: Position, options: Options, clicked: Sequence[str], moves: Sequence[str]) -> str:
    may_exchange = any(move.startswith("exchange") for move in moves)
    if clicked:
        return f"Click a marked plot for the {tile_label(clicked[0].split()[1])}."
    if "retire" in moves:
        return f"None of your tiles fits: {'exchange three, or ' * may_exchange}retire."
    if view["phase"] == "place":
        return f"Click a marked tile to place it{', or exchange three alike' * may_exchange}."
    if len(view["hands"][view["to_move"]]) == 1:
        return "Click your last tile to discard it and go out, or keep it and play on."
    return "Keep your hand, or click a tile to discard it and hold one fewer."


def report(before: Position, move: str, after: Position) -> Report:
    seat, (verb, *named) = before["to_move"], move.split()
    held = before["hands"][seat]
    parted = named[:1] if verb == "place" else named
    seen = [tile if tile in held else f"{tile[0]}?" for tile in parted]
    drawn = list((Counter(after["hands"][seat]) - (Counter(held) - Counter(seen))).elements())
    marks = [f"tile {tile}" for tile in drawn if "?" not in tile]
    if verb == "place":
        words = f"placed {tile_on(*named)}"
        marks.append(f"cell {named[1]}")
    elif verb == "retire":
        words = f"retired with {counted(len(held), 'tile')}"
    elif verb == "keep":
        words = f"kept {counted(len(held), 'tile')}"
    else:
        words = f"{'discarded' if verb == 'discard' else 'exchanged'} {_listed(seen)}"
    if drawn:
        words += f", and drew {_listed(drawn)}"
    if seat in after["out"] and verb != "retire":
        words += ", and went out"
    return Report(words, marks)


def _listed(tiles: Sequence[str]) -> str:
    return ", ".join(f"{'a' if '?' in tile else 'the'} {tile_label(tile)}" for tile in tiles)


def scoring(view: Position, options: Options, scores: Sequence[int]) -> Scoring:
    verdict = "The fewest tiles win. In a tie, going out later is better."
    if scores.count(min(scores)) > 1:
        verdict = "There is a tie for the fewest tiles, so going out later decides it."
    went_out = [ordinal(view["out"].index(seat)) for seat in range(len(scores))]
    tiles_left = [str(score) for score in scores]
    return Scoring(("Tiles left in hand", tiles_left), [], verdict, ("went out", went_out))
