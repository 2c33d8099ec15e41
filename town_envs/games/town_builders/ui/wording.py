"""The text that people read about Town Builders, and the clicks for each move in the browser."""

from collections.abc import Sequence
from itertools import permutations

from town_envs.core.game import Position
from town_envs.games.town_builders.options import COLOUR_NAMES, Options
from town_envs.games.town_builders.rules import REFILL
from town_envs.games.town_builders.ui import ending
from town_envs.games.town_builders.ui.cards import SKILLS, TRADES, town_name
from town_envs.games.town_builders.ui.ending import held_by
from town_envs.games.town_builders.ui.scoring import points
from town_envs.pictures.panels import counted, ordinal
from town_envs.pictures.scenes import Choice, Event, Report, Scoring

TITLE = "Town Builders"
SUMMARY = "Invest cubes round a ring of towns, with a new character's skill each turn."

_FIRST_CLICKS = {
    "extend": "Click a town to put a cube from your hand on its extension.",
    "move": "Click the town whose last cube you want to move.",
    "swap": "Click the town in which you want to swap two neighbouring cubes.",
    "take": "Click a marked character, to use in your next turn.",
}
_LATER_CLICKS = {
    "move": ["Click the town that the cube goes to."],
    "swap": ["Click one of the two cubes.", "Click the neighbour to swap it with."],
}
_WHY_SKIPPED = {
    "extend": "there is no cube in hand",
    "move": "no cube can be moved",
    "swap": "no town has two cubes to swap",
}


def rules(options: Options) -> dict[str, str]:
    ties = " Colours that are level for the most each pay." * (options.colour_bonus == "all_tied")
    starts = ", ".join(map(str, options.start_vp[: options.num_players]))
    finishing = " The round is then played out, so that all seats have had as many turns."
    return {
        "The aim": "Have the most points at the end, mainly by having the most cubes in towns "
        f"that have grown large. The seats start with {starts} points, in order. Between equal "
        "points, more cubes in hand win.",
        "1. Use your skill": "Your character's card says what it does. A skill that can be used "
        "must be, and one that cannot is skipped.",
        "2. Invest": "Put as many cubes from your hand into towns as your character invests. You "
        "choose the first town. The other cubes follow clockwise, one to a town, passing over "
        "full towns, unless your skill says otherwise.",
        "3. Take a character": "Trade your character for one that nobody holds, and move 2 cubes "
        "from your stock to your hand.",
        "The end": "The game ends after a turn in which a stock cannot give 2 cubes, or which "
        f"leaves {options.num_players} towns full.{finishing * (options.last_round == 'finish')}",
        "Points from towns": "Whoever has the most cubes in a town gets the points of the lowest "
        "row that holds a cube; the runner-up gets the row above, and so on. Among equals, the "
        "earlier cube wins. Cubes on the extension count, but fill no row.",
        "Colour bonus": "Count your cubes in the towns of each colour: your largest count is "
        f"added to your points.{ties}",
    }


def legend(options: Options) -> str:
    cards = [
        f"{one.name}: invests {one.invest}. {SKILLS[one.skill][0]}." for one in options.characters
    ]
    notation = (
        "Towns are numbered clockwise round a ring. Each is written as its rows from the top, "
        f"worth {', '.join(map(str, options.row_vp))} points. A digit is a cube of that seat, a "
        "dot is an empty slot, and the cubes after + are on the extension. Slots fill in reading "
        "order, and are numbered so from 0. vp is a seat's points before towns and the bonus. "
        "invest T and extend T name a town; move A B takes the last cube of town A to town B; "
        "swap T X Y swaps the cubes in slots X and Y of town T."
    )
    return "\n".join(["The characters' cards:", *cards, "", notation])


def changed(name: str, options: Options) -> str:
    rows, points = (", ".join(map(str, each)) for each in (options.row_slots, options.row_vp))
    starts = options.start_vp[: options.num_players]
    return {
        "start_cubes": f"each seat starts with {counted(options.start_cubes, 'cube')} in hand",
        "row_slots": f"a town's rows have {rows} slots",
        "row_vp": f"a town's rows are worth {points} points",
        "colours": f"the towns come in {options.colours} colours",
        "colour_bonus": "the colour bonus is paid only once",
        "characters": _changed_characters(options),
        "reward": "only winning counts",
        "start_vp": f"the seats start with {', '.join(map(str, starts))} points"
        * (starts != Options.start_vp[: options.num_players]),
        "last_round": "the last round is played out",
    }[name]


def _changed_characters(options: Options) -> str:
    now, before = ({one.name for one in cast} for cast in (options.characters, Options.characters))
    clauses = []
    for one in options.characters:
        effect = SKILLS[one.skill][0]
        skill = "has no skill" if one.skill == "none" else effect[0].lower() + effect[1:]
        who = f"the {one.name}" if one.name in before else f"a new character, {one.name},"
        if one not in Options.characters:
            clauses.append(f"{who} invests {one.invest} and {skill}")
    clauses += [f"there is no {one.name}" for one in Options.characters if one.name not in now]
    return "; ".join(clauses) or "the characters are listed in another order"


def choice(view: Position, options: Options, move: str) -> Choice:
    verb, *named = move.split()
    if verb == "take":
        return Choice(f"Take the {named[0]}", [(f"character {named[0]}",)])
    town = _town(view, named[0])
    if verb == "swap":
        card, slots = f"town {named[0]}", [f"slot {named[0]} {slot}" for slot in named[1:]]
        return Choice(f"Swap {_pair(view, named)}", [(card, *slots), (card, *slots[::-1])])
    clicks = [tuple(f"town {number}" for number in named)]
    if verb == "move":
        return Choice(f"Move the last cube of {town} to {_town(view, named[1])}", clicks)
    return Choice(f"Extend {town}" if verb == "extend" else f"Invest in {town}", clicks)


def prompt(view: Position, options: Options, clicked: Sequence[str], moves: Sequence[str]) -> str:
    verb, seat = moves[0].split()[0], view["to_move"]
    if verb != "invest":
        return _LATER_CLICKS[verb][len(clicked) - 1] if clicked else _FIRST_CLICKS[verb]
    character, done = held_by(view, options, seat), len(view["invested"])
    cubes = min(character.invest, view["players"][seat]["hand"] + done)
    if character.skill in ("anywhere", "same_town") and cubes > 1:
        return f"Click a marked town for cube {done + 1} of {cubes}."
    skipped = ""
    if _has_no_cubes_to_rearrange(view, options, character.skill):
        skipped = f"Your skill is skipped: {_WHY_SKIPPED[character.skill]}. "
    if cubes == 1:
        return f"{skipped}Click a town to invest a cube in."
    rest = " The rest follow clockwise, one to a town."
    return f"{skipped}Click a town for the first of {cubes} cubes.{rest}"


def _has_no_cubes_to_rearrange(view: Position, options: Options, skill: str) -> bool:
    """Return whether the skill `swap` or `move` has no legal use.

    The result is never true just after the skill was used, because undoing that use would be legal.
    """
    counts, slots = [len(town["cubes"]) for town in view["towns"]], sum(options.row_slots)
    if skill == "move":
        return not any(source and target < slots for source, target in permutations(counts, 2))
    return skill == "swap" and max(counts) < 2


def report(before: Position, move: str, after: Position) -> Report:
    verb, *named = move.split()
    if verb == "take":
        return Report(f"took the {named[0]}", [])
    town = _town(before, named[0])
    if verb == "extend":
        return Report(f"put a cube on the extension of {town}", [f"extension {named[0]}"])
    if verb == "swap":
        slots = [f"slot {named[0]} {slot}" for slot in named[1:]]
        return Report(f"swapped {_pair(before, named)}", slots)
    ring = len(before["towns"])
    changed = {}
    for number in ((int(named[0]) + step) % ring for step in range(ring)):
        was, now = (len(view["towns"][number]["cubes"]) for view in (before, after))
        if was != now:
            changed[number] = f"slot {number} {min(was, now)}"
    if verb == "move":
        owner = before["towns"][int(named[0])]["cubes"][-1]
        words = f"moved seat {owner}'s cube from {town} to {_town(before, named[1])}"
    elif len(changed) == 1:
        words = f"invested in {town}"
    else:
        words = f"invested in towns {', '.join(map(str, changed))}"
    return Report(words, list(changed.values()))


def events(before: Position | None, after: Position, options: Options) -> list[Event]:
    happened = []
    if before and (why := ending.reason(before, after, options)):
        happened.append(Event(None, why))
    seat = after["to_move"]
    if seat is None or (not before and any(town["cubes"] for town in after["towns"])):
        return happened  # A record may begin in mid-game, even in the middle of a turn.
    begins_turn = not before or before["to_move"] != seat
    if begins_turn and (words := _automatic_skill(before, after, options)):
        happened.append(Event(seat, words))
    if after["phase"] == "take" and (begins_turn or (before and before["phase"] == "skill")):
        why = "every town is full" if after["players"][seat]["hand"] else "there is no cube in hand"
        happened.append(Event(seat, f"could not invest: {why}"))
    return happened


def _automatic_skill(before: Position | None, after: Position, options: Options) -> str:
    """Describe a skill that acted by itself, or was skipped, at the start of a turn.

    Return "" if neither happened.
    """
    seat = after["to_move"]
    now, character = after["players"][seat], held_by(after, options, seat)
    dealt = {"vp": options.start_vp[seat], "hand": options.start_cubes}
    was = before["players"][seat] if before else dealt
    if character.skill == "vp" and now["vp"] == was["vp"] + 1:
        return f"gained 1 point as the {character.name}"
    if character.skill == "cubes" and 0 <= (taken := now["hand"] - was["hand"]) <= REFILL:
        return f"took {counted(taken, 'cube')} from stock as the {character.name}"
    if character.skill in _WHY_SKIPPED and after["phase"] != "skill":
        return f"skipped the {character.name}'s skill: {_WHY_SKIPPED[character.skill]}"
    return ""


def warning(view: Position, options: Options) -> str:
    return ending.warning(view, options)


def _town(view: Position, number: str) -> str:
    return town_name(int(number), view["towns"][int(number)])


def _pair(view: Position, named: Sequence[str]) -> str:
    first, second = (view["towns"][int(named[0])]["cubes"][int(slot)] for slot in named[1:])
    cubes = f"two of seat {first}'s" if first == second else f"seat {first}'s and seat {second}'s"
    return f"{cubes} cubes in {_town(view, named[0])}, slots {named[1]} and {named[2]}"


def scoring(view: Position, options: Options, scores: Sequence[int]) -> Scoring:
    scored, players = points(view, options), view["players"]
    parts = [
        ("At the start", [str(start) for start in scored.start]),
        ("From skills", [str(gained) for gained in scored.from_skills]),
    ]
    for number, town in enumerate(view["towns"]):
        entries = [
            f"{vp} ({ordinal(rank)}, {counted(cubes, 'cube')})" if cubes else "0"
            for cubes, rank, vp in scored.by_town[:, number].tolist()
        ]
        parts.append((town_name(number, town).capitalize(), entries))
    bonuses = [
        _bonus(bonus, counts)
        for bonus, counts in zip(scored.bonus, scored.cubes_by_colour.tolist(), strict=True)
    ]
    return Scoring(
        ("Total", [str(score) for score in scores]),
        [*parts, ("Colour bonus", bonuses)],
        "The most points win. In a tie, more cubes in hand win.",
        ("cubes in hand", [counted(player["hand"], "cube") for player in players]),
    )


def _bonus(bonus: int, counts: Sequence[int]) -> str:
    """Format a colour bonus, as in `14 (7 × 2: farming 7, industry 7, arts 2)`."""
    most = max(counts)
    trades = (TRADES[colour][0].lower() for colour in COLOUR_NAMES)
    by_trade = ", ".join(f"{trade} {count}" for trade, count in zip(trades, counts, strict=False))
    product = f"{most} × {bonus // most}: " if bonus > most else ""
    return f"{bonus} ({product}{by_trade})"
