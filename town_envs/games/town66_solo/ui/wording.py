"""The text that people read about TOWN66 solo, and the clicks for each move in the browser."""

from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.tiles.ui.artwork import cells, tile_label
from town_envs.games.tiles.ui.wording import NOTATION, PLACING, TILES, tile_on
from town_envs.games.town66_solo.options import Options
from town_envs.pictures.panels import counted
from town_envs.pictures.scenes import Choice, Report, Scoring

TITLE = "TOWN66 solo"
SUMMARY = "Fit as many of the 36 houses into the town as you can, seeing three at a time."

_FACE_DOWN = "Place it face down"
_FLIP = "Flip a tile in the town"


def rules(options: Options) -> dict[str, str]:
    return {
        "The aim": "Every tile that you get into the town is a point.",
        "The tiles": f"{TILES} They lie in three stacks, and you may take the top one of any.",
        "Placing": PLACING,
        "Flips": f"You have {counted(options.flips, 'flip')}. Spend one to place a tile face "
        "down, or to turn over one that is in the town. The shape of a face-down tile no longer "
        "counts, but its colour does. The first tile always goes face up.",
        "The end": "The game stops as soon as none of the top tiles can be placed, face up or "
        "face down.",
    }


def legend(options: Options) -> str:
    return (
        f"{NOTATION} C4* lies face down. A stack is listed from its top, and ?? is a tile that you "
        "cannot see. place-down places a tile face down, and flip turns over one in the town."
    )


def changed(name: str, options: Options) -> str:
    return f"you have {counted(options.flips, 'flip')}"


def choice(view: Position, options: Options, move: str) -> Choice:
    verb, *named = move.split()
    plot = f"cell {named[-1]}"
    if verb == "flip":
        tile = cells(view["board"])[named[0]]
        return Choice(f"Flip {tile_on(tile, named[0])}", [(_FLIP, plot)])
    label, stack = f"Place {tile_on(*named)}", f"tile {named[0]}"
    if verb == "place":
        return Choice(label, [(stack, plot)])
    return Choice(f"{label}, face down", [(stack, _FACE_DOWN, plot)])


def prompt(view: Position, options: Options, clicked: Sequence[str], moves: Sequence[str]) -> str:
    fits_face_up = any(move.startswith("place ") for move in moves)
    if not clicked:
        if fits_face_up:
            return "Click a marked tile on top of a stack."
        return "Nothing fits face up. Click a marked tile to place it face down, or flip one."
    if clicked[0] == _FLIP:
        return "Click the tile to turn face down. It costs a flip."
    tile = tile_label(clicked[0].split()[1])
    if _FACE_DOWN in clicked:
        return f"Click a marked plot for the {tile}, face down. It costs a flip."
    if fits_face_up:
        return f"Click a marked plot for the {tile}."
    return f"The {tile} fits only face down."


def report(before: Position, move: str, after: Position) -> Report:
    verb, *named = move.split()
    marks = [f"cell {named[-1]}"]
    if verb == "flip":
        return Report(f"flipped {tile_on(cells(before['board'])[named[0]], named[0])}", marks)
    return Report(f"placed {tile_on(*named)}{', face down' * (verb == 'place-down')}", marks)


def scoring(view: Position, options: Options, scores: Sequence[int]) -> Scoring:
    face_down, left = "".join(view["board"]).count("*"), sum(map(len, view["stacks"]))
    parts = [
        ("Tiles face up", [str(scores[0] - face_down)]),
        ("Tiles face down", [str(face_down)]),
    ]
    stuck = f"No top tile fits anywhere, which leaves {counted(left, 'tile')} in the stacks."
    return Scoring(("Score", [str(scores[0])]), parts, stuck if left else "The town is complete.")
