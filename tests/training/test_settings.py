"""Configs and studies as people save them, and what is said about their mistakes."""

import contextlib
import dataclasses
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, model_validator

from town_envs.games import find_game
from town_envs.settings import (
    GameName,
    GameOptions,
    MistakeError,
    Number,
    Settings,
    SettingsError,
    WholeNumber,
    checked_options,
    find_config,
    read_settings,
)
from town_envs.shipped import shipped_folder


class Ppo(Settings):
    learning_rate: Number = Field(1e-3, gt=0)
    batch_size: WholeNumber = Field(64, ge=2)


class Config(Settings):
    game: GameName
    options: GameOptions = Field({})
    steps: WholeNumber = Field(1000, ge=1)
    start_from: str | None = None
    ppo: Ppo = Ppo()
    later: Ppo = Ppo()

    @model_validator(mode="after")
    def _fit_together(self):
        if self.ppo.batch_size > self.steps:
            raise MistakeError({"ppo.batch_size": "a batch is larger than the run"})
        return self


CLEAN = """\
game: town_builders
options:
  start_cubes: 3
  row_vp: [1, 2, 4, 7, 11]
steps: 1000000
ppo:
  learning_rate: 0.0003
"""
MEANT = {
    "game": "town_builders",
    "options": {"start_cubes": 3, "row_vp": [1, 2, 4, 7, 11]},
    "steps": 1_000_000,
    "start_from": None,
    "ppo": {"learning_rate": 0.0003, "batch_size": 64},
    "later": {"learning_rate": 0.001, "batch_size": 64},
}


@pytest.fixture
def read(tmp_path):
    def read(content, *overrides):
        path = tmp_path / "my config.yml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_settings(path, Config, overrides)

    return read


@pytest.fixture
def mistakes(read):
    def mistakes(content, *overrides):
        with pytest.raises(SettingsError) as raised:
            read(content, *overrides)
        return [(mistake.place.line, mistake.message) for mistake in raised.value.mistakes]

    return mistakes


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "shift_jis"]
)
def test_any_encoding_and_line_ending_reads_the_same(read, encoding, newline):
    text = f"# 街の設定\n{CLEAN}".replace("\n", newline)
    assert read(text.encode(encoding)).model_dump() == MEANT


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *[("1000000", typed) for typed in ("1e6", "1_000_000", "'1000000'", '"1e6"', "1.0E+6")],
        *[("0.0003", typed) for typed in ("3e-4", "'3e-4'", ".0003", "!!float 3e-4")],
        *[
            ("town_builders", typed)
            for typed in ("town-builders", "Town Builders", "TOWN_BUILDERS")
        ],
        ("start_cubes: 3", "start_cubes: '3'"),
        ("start_cubes: 3", "start_cubes:\t3\t# three\n\t\n\t# tabs that indent nothing"),
        ("7, 11", "'7', 011"),
        ("  ", "\N{NO-BREAK SPACE}" * 2),
        ("steps:", "later:\nsteps:"),
        ("game:", "---\ngame:"),
        ("0.0003\n", "0.0003\n---\n"),
    ],
)
def test_other_spellings_read_the_same(read, clean, typed):
    assert read(CLEAN.replace(clean, typed)).model_dump() == MEANT


def test_a_flag_among_the_options_may_be_a_word(read):
    config = read("game: TOWN66\noptions: {draw_after_last_tile: no}")
    assert (config.game, config.options) == ("town66", {"draw_after_last_tile": False})


def test_merged_keys_yield_to_own_keys_and_overrides_touch_one_copy(read):
    text = "game: town66\nppo: &ppo {batch_size: 8, learning_rate: 1}\n"
    assert read(text + "later: {batch_size: 4, <<: *ppo}").later == Ppo(
        batch_size=4, learning_rate=1
    )
    config = read(text + "later: *ppo", "later.batch_size=16", "options.num_players='3'")
    assert (config.ppo.batch_size, config.later.batch_size) == (8, 16)
    assert config.options == {"num_players": 3}


def test_a_mapping_is_read_alike_and_left_unchanged():
    given = {"game": "TOWN66", "steps": 1e6, "ppo": {}}
    assert read_settings(given, Config, ["ppo.batch_size=8"]).steps == 1_000_000
    assert given["ppo"] == {}


def test_numpys_numbers_and_paths_are_read_as_plain_ones():
    given = {"game": np.str_("town_builders"), "steps": np.int64(1_000_000)}
    given["options"] = {"start_cubes": np.uint8(3), "row_vp": np.array([1, 2, 4, 7, 11])}
    given["ppo"] = {"learning_rate": np.float64(3e-4)}
    assert read_settings(given, Config).model_dump() == MEANT
    assert read_settings({"name": Path("a")}, Free).name == "a"
    with pytest.raises(SettingsError, match="steps: this number is too large"):
        read_settings({"game": "town66", "steps": 10**400}, Config)


class Free(Settings):
    name: str | None = None
    names: list[str] = Field([])
    anything: dict[str, Any] = Field({})


@pytest.mark.parametrize(
    ("typed", "number"),
    [("20261225_1200", 202612251200), ("007", 7), ("1e3", 1000.0), ("1.10", 1.1), ("0x1f", 31)],
)
def test_what_spells_a_number_stays_as_written_where_text_is_wanted(typed, number, read):
    free = read_settings({}, Free, [f"name={typed}", f"names=[{typed}]", f"anything.a=[{typed}]"])
    assert (free.name, free.names, free.anything) == (typed, [typed], {"a": [number]})
    assert type(free.anything["a"][0]) is type(number)
    name = typed.replace(".", "")
    cast = ", ".join(f"{{name: {one}, invest: 01, skill: vp}}" for one in (name, "a", "b", "c"))
    first = read(CLEAN, f"options.characters=[{cast}]").options["characters"][0]
    assert first == {"name": name, "invest": 1, "skill": "vp"}


def test_an_escaped_pair_is_one_character_and_half_of_one_is_refused():
    assert read_settings({}, Free, [r'name="\ud83d\ude00"']).name == "\N{GRINNING FACE}"
    with pytest.raises(SettingsError, match="unreadable characters"):
        read_settings({}, Free, [r'name="\ud83d"'])


def test_an_added_games_own_words_are_put_at_the_option_that_caused_them(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Options:
        size: int = 3
        colour: str = "red"

        def __post_init__(self):
            if self.colour not in ("red", "blue"):
                raise ValueError(f"no piece of this size comes in {self.colour}")

    monkeypatch.setitem(vars(find_game("town66")), "options_class", Options)
    for options in {"size": 4, "colour": "pink"}, {"colour": "pink", "size": 4}:
        with pytest.raises(MistakeError) as raised:
            checked_options("town66", options)
        assert list(raised.value.messages) == [("colour",)]


def test_the_home_folder_is_understood(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a b.yml").write_text("game: town66\nstart_from: ~/old run")
    assert read_settings("~/a b.yml", Config).start_from == "~/old run"
    assert find_config("~/a b") == tmp_path / "a b.yml"


def test_all_mistakes_are_named_at_once_each_at_its_line(mistakes):
    text = """\
game: town_builders
options:
  start_cube: 3
  colours: 9
  row_slots: [2, 2, 2, 9]
  row_vp: [1, 2, 3, 4]
steps: 0
steps: 5
batch_size: 8
ppo:
\tlerning_rate: 1
later: {batch_size: true, learning_rate: .inf}
"""
    assert mistakes(text) == [
        (3, "town_builders has no option 'start_cube'; did you mean 'start_cubes'?"),
        (4, "colours must be a whole number from 3 to 4, not 9"),
        (5, "each of row_slots must be a whole number from 1 to 4, not 9"),
        (7, "steps must be at least 1, not 0"),
        (8, "repeated key 'steps', first given on line 7"),
        (9, "unknown key 'batch_size'; it belongs under 'ppo'"),
        (11, "indented with a tab; YAML needs spaces"),
        (11, "unknown key 'ppo.lerning_rate'; did you mean 'learning_rate'?"),
        (12, "later.learning_rate must be a number, not '.inf'"),
        (12, "later.batch_size must be a whole number, not True"),
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("game: town66\nsteps: 9\nppo:\n  batch_size: 10", 4, "larger than the run"),
        ("game: town_builders\noptions:\n  row_slots: [2, 2]", 3, "row_vp"),
        ("game: town66\nsteps: 1.5", 2, "whole number"),
        ("game: town66\nsteps: 1e30", 2, "whole number"),
        ("game: town66\nsteps: 1,000", 2, "whole number"),
        ("game: town66\nsteps:", 2, "not empty"),
        ("game: town66\nppo: {learning_rate: 1e999}", 2, "finite"),
        ("game: town67", 1, "did you mean 'town66'"),
        ("", 0, "'game' is missing"),
        ("- game", 0, "must be a section"),
        ("game: town66\nsteps: [1\nppo: 3", 3, "not valid YAML"),
        ("game: town66\n---\ngame: town66", 3, "second document"),
        ("game: &loop [*loop]", 1, "levels of nesting"),
        ("game: town66\n? [a]\n: 1", 2, "plain text"),
        ("game: town66\nstart_from: café".encode("cp1252"), 2, "UTF-8"),
        (b"PK\3\4\0\0", 1, "special characters are not allowed"),
    ],
)
def test_one_mistake(mistakes, text, line, words):
    ((found_line, message),) = mistakes(text)
    assert found_line == line
    assert words in message


def test_the_message_names_the_file_or_the_override(read):
    with pytest.raises(ValueError, match=r"my config\.yml, line 2: steps") as raised:
        read("game: town66\nsteps: 0", "ppo.batch_size=1", "seed", "game.name=x")
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert "--set ppo.batch_size=1: ppo.batch_size must be at least 2" in message
    assert "--set seed: expected key=value" in message
    assert "--set game.name=x: game is not a section" in message


def test_no_tag_runs_code(mistakes, tmp_path):
    call = f"!!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
    assert "is not allowed" in mistakes(f"game: {call}")[0][1]
    assert "is not allowed" in mistakes("game: town66", f"steps={call}")[0][1]
    assert not (tmp_path / "made").exists()


BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(15))
ECHO = f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 500}]"
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50))


@pytest.mark.parametrize(
    "text",
    [BOMB, CHAIN, "[" * 50_000, "#" * 4_000_001, ECHO],
    ids=["bomb", "chain", "deep", "long", "echo"],
)
def test_files_past_the_limits_are_refused(mistakes, text):
    ((_, message),) = mistakes(text)
    assert "over the limit" in message


def test_a_mapping_that_holds_itself_is_refused():
    looped = {}
    looped["ppo"] = looped
    with pytest.raises(SettingsError, match="over the limit"):
        read_settings(looped, Config)


PIECES = [
    *"\n\t :-[]{},'\"#|>?%\\!&*",
    "game: town66\n",
    "options",
    "<<",
    "&a ",
    "*a",
    "1e9",
    "---",
]
PIECES += ["%YAML 1.3\n", "%YAML 1.1\n", "!!int ", "!%ff ", '"\\UFFFFFFFF"', "\uffff", "steps: "]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_plainly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_bytes(text.encode())
    with contextlib.suppress(SettingsError):
        assert read_settings(path, Config).game == "town66"


def test_a_shipped_file_is_found_by_name_unless_one_is_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("banker").mkdir()
    shipped = shipped_folder("configs") / "studies" / "banker.yaml"
    for name in "banker", "banker.yaml", "configs/studies/banker.yaml":
        assert find_config(name, "studies") == shipped
    Path("banker.yml").touch()
    assert find_config("banker", "studies") == Path("banker.yml")
    with pytest.raises(ValueError, match="did you mean 'layouts'"):
        find_config("layout", "studies")
    with pytest.raises(ValueError, match="there is no file"):
        find_config("elsewhere/banker.yaml", "studies")


def test_finding_shipped_files_does_not_import_pydantic():
    code = "import sys, town_envs.shipped; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
