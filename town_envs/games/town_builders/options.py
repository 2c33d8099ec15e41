"""The options of Town Builders."""

import dataclasses
import re
from dataclasses import dataclass

from town_envs.checks import InputError, flag, listed, one_of, shown, whole_number, with_keys
from town_envs.core.game import store
from town_envs.core.outcome import REWARDS

PLAYER_COUNTS = range(3, 6)
MAX_ROWS = 8
WIDEST_ROW = 4
MAX_CHARACTERS = 12
MAX_INVESTED = 6
MAX_ROW_VP = 50
COLOUR_NAMES = ("red", "blue", "green", "yellow")
SKILLS = ("none", "vp", "cubes", "anywhere", "same_town", "extend", "move", "swap")


@dataclass(frozen=True)
class Character:
    """One character card, as an entry of the option `characters`.

    Give it as a dict, such as `{"name": "mayor", "invest": 5, "skill": "none"}`.

    Attributes:
        name: The name that positions and move names use for the character. It must be unique, and
            have 1 to 20 ASCII letters, digits or underscores.
        invest: The number of cubes that the character invests in a turn, from 1 to 6.
        skill: The character's special ability, which several characters may share. `none` has no
            effect. `vp` gains 1 victory point at the start of the turn. `cubes` moves two cubes
            from the stock to the hand at the start of the turn. `anywhere` chooses a different town
            with a free slot for each invested cube. `same_town` may invest a cube in the same town
            as the previous cube. `extend` puts an extra cube from the hand on any town's extension,
            an area outside its slots. `move` moves the cube in one town's last filled slot to
            another town with a free slot. `swap` swaps two cubes whose slots share an edge.
    """

    name: str
    invest: int
    skill: str


@dataclass(frozen=True)
class Options:
    """The options of Town Builders. The defaults are the rules of the designer's draft.

    Attributes:
        num_players: The number of players, from 3 to 5.
        start_cubes: The number of cubes in each player's hand at the start, from 0 to 10. The rest
            of the player's 20 cubes start in their stock.
        row_slots: The number of slots in each row of a town, from the top row down. A town has 1 to
            8 rows, and a row has 1 to 4 slots. This option changes the size of the observation and
            the number of actions.
        row_vp: The victory points of each row of a town, from the top row down. Give one number
            from 0 to 50 for each row in `row_slots`.
        colours: The number of town colours, 3 or 4. The fourth colour adds three `yellow` town
            cards.
        colour_bonus: How the colour bonus is scored: `all_tied` or `max_only`. The bonus is the
            player's largest number of cubes in the towns of one colour. `all_tied` scores that
            number once for each colour in which the player reaches it, and `max_only` scores it
            only once.
        characters: The character cards. Give from `num_players` + 1 to 12 of them, each as a dict
            with the keys `name`, `invest` and `skill`.
        reward: How the result becomes rewards at the end of the game: `rank` or `win`. With `rank`,
            a player gets the number of players they beat, minus the number who beat them, divided
            by `num_players` − 1. With `win`, the winners share 1 equally and the other players
            share −1 equally, and everyone gets 0 if all players tie.
        start_vp: The victory points of each seat at the start. Give from `num_players` to 5
            numbers, each from 0 to 10. Numbers for seats that are not in the game are ignored.
        last_round: What happens when a condition for the end of the game is met: `cut` or `finish`.
            With `cut`, the game ends after the current turn. With `finish`, turns and refills go on
            as usual until the last seat has taken a character, so that all players have the same
            number of turns. Nothing cancels that last round, not even moving a cube out of a full
            town. `finish` adds six values to the observation.
        observe_rules: Whether the observation also shows the rules of the game. A network needs
            this option to tell games with different `variants` apart.
    """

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
    observe_rules: bool = False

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
            row_vp=tuple(whole_number("each of row_vp", vp, 0, MAX_ROW_VP) for vp in points),
            colours=whole_number("colours", self.colours, 3, len(COLOUR_NAMES)),
            colour_bonus=one_of("colour_bonus", self.colour_bonus, ("all_tied", "max_only")),
            characters=_checked_characters(self.characters, seats),
            reward=one_of("reward", self.reward, REWARDS),
            start_vp=tuple(whole_number("each of start_vp", vp, 0, 10) for vp in starts),
            last_round=one_of("last_round", self.last_round, ("cut", "finish")),
            observe_rules=flag("observe_rules", self.observe_rules),
        )

    @property
    def finishes_round(self) -> bool:
        """Whether the last round is played to its end."""
        return self.last_round == "finish"

    @property
    def slot_places(self) -> list[tuple[int, int]]:
        """The row and the column of each slot, in the order in which the slots fill."""
        return [(row, col) for row, width in enumerate(self.row_slots) for col in range(width)]

    @property
    def neighbouring_slots(self) -> list[tuple[int, int]]:
        """The pairs of slots that share an edge, sorted by the higher slot and then the lower."""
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
