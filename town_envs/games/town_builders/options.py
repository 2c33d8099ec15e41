import dataclasses
import re
from dataclasses import dataclass

from town_envs.checks import InputError, listed, one_of, shown, whole_number, with_keys
from town_envs.core.game import store
from town_envs.core.outcome import REWARDS

PLAYER_COUNTS = range(3, 6)
MAX_ROWS = 8
WIDEST_ROW = 4
MAX_CHARACTERS = 12
MAX_INVESTED = 6
COLOUR_NAMES = ("red", "blue", "green", "yellow")
SKILLS = ("none", "vp", "cubes", "anywhere", "same_town", "extend", "move", "swap")


@dataclass(frozen=True)
class Character:
    name: str
    invest: int
    skill: str


@dataclass(frozen=True)
class Options:
    num_players: int = 3
    start_cubes: int = 2
    row_slots: tuple[int, ...] = (2, 2, 2, 2, 2)
    row_vp: tuple[int, ...] = (1, 2, 3, 4, 5)
    colours: int = 3
    colour_bonus: str = "all_tied"
    characters: tuple[Character, ...] = (
        Character("patron", 4, "vp"),
        Character("planner", 3, "anywhere"),
        Character("architect", 2, "extend"),
        Character("banker", 2, "cubes"),
        Character("specialist", 2, "same_town"),
        Character("broker", 2, "move"),
        Character("lobbyist", 1, "swap"),
    )
    reward: str = "rank"
    start_vp: tuple[int, ...] = (0, 1, 2, 3, 4)
    last_round: str = "cut"

    def __post_init__(self) -> None:
        seats = whole_number("num_players", self.num_players, 3, PLAYER_COUNTS[-1])
        rows = listed("row_slots", self.row_slots, 1, MAX_ROWS)
        points = listed("row_vp, one for each row of row_slots,", self.row_vp, len(rows), len(rows))
        starts = listed(f"start_vp, for {seats} players,", self.start_vp, seats, PLAYER_COUNTS[-1])
        store(
            self,
            num_players=seats,
            start_cubes=whole_number("start_cubes", self.start_cubes, 0, 10),
            row_slots=tuple(whole_number("each of row_slots", row, 1, WIDEST_ROW) for row in rows),
            row_vp=tuple(whole_number("each of row_vp", vp, 0, 50) for vp in points),
            colours=whole_number("colours", self.colours, 3, len(COLOUR_NAMES)),
            colour_bonus=one_of("colour_bonus", self.colour_bonus, ("all_tied", "max_only")),
            characters=_checked_characters(self.characters, seats),
            reward=one_of("reward", self.reward, REWARDS),
            start_vp=tuple(whole_number("each of start_vp", vp, 0, 10) for vp in starts),
            last_round=one_of("last_round", self.last_round, ("cut", "finish")),
        )

    @property
    def finishes_round(self) -> bool:
        return self.last_round == "finish"

    @property
    def slot_places(self) -> list[tuple[int, int]]:
        """Each slot's row and column."""
        return [(row, col) for row, width in enumerate(self.row_slots) for col in range(width)]

    @property
    def neighbouring_slots(self) -> list[tuple[int, int]]:
        """The pairs of slots that share an edge, in the order in which they fill."""
        places = self.slot_places
        return [
            (places.index(earlier), slot)
            for slot, (row, column) in enumerate(places)
            for earlier in ((row - 1, column), (row, column - 1))
            if earlier in places
        ]


def _checked_characters(given: object, seats: int) -> tuple[Character, ...]:
    characters: dict[str, Character] = {}
    for entry in listed(f"characters, for {seats} players,", given, seats + 1, MAX_CHARACTERS):
        values = dataclasses.asdict(entry) if isinstance(entry, Character) else entry
        fields = with_keys("each of characters", values, ("name", "invest", "skill"))
        name = fields["name"]
        if not isinstance(name, str) or not re.fullmatch(r"\w{1,20}", name, re.ASCII):
            raise InputError(
                f"a name in characters needs 1 to 20 ASCII letters, digits or _, not {shown(name)}"
            )
        if name in characters:
            raise InputError(f"two characters have the name {name}")
        characters[name] = Character(
            str(name),
            whole_number(f"invest of {name} in characters", fields["invest"], 1, MAX_INVESTED),
            one_of(f"skill of {name} in characters", fields["skill"], SKILLS),
        )
    return tuple(characters.values())
