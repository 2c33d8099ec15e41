import json
import re
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import town_envs
from tests.support.commands import town
from tests.support.paths import ROOT
from town_envs.agents.replies import read_move
from town_envs.agents.text_agents import prompt_for
from town_envs.games import find_game
from town_envs.games.tiles.notation import TILE_NAMES
from town_training.cli.lineup import agent_named

GAMES = ["town66", "town66_solo", "town_builders"]
MOVES = ["place A1 0,1", "place A1 1,0", "place-down A1 0,1", "keep", "move 1 2", "move 2 1"]


def legal_in(prompt):
    return prompt.partition("Your legal moves:\n")[2].partition("\n\n")[0].splitlines()


def first_listed(prompt):
    return f"Let me think.\n\n**Answer:** {legal_in(prompt)[0].upper()}."


def mumbles(prompt):
    return "I would rather not."


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("keep", "keep"),
        ("`Place a1 (1, 0)`!", "place A1 1,0"),
        ("place-down A1 0,1", "place-down A1 0,1"),
        ("It is close. So the answer is move 1 2.", "move 1 2"),
        ("Hmm.\r\n### Final answer\r\nkeep\r\n", "keep"),
        ("Thus $\\boxed{\\text{move 2 1}}$", "move 2 1"),
        ("place A1 0,1 is tempting, but I will keep.", None),
        ("Answer: move 2 1, since move 1 2 loses", None),
        ("Answer: not keep", None),
        ("Answer: keep?", None),
        ("Answer: ~~keep~~", None),
        ("Answer: move -1 2", None),
        ("Answer:\nkeep\nmove 1 2", None),
        ("A bad answer: keep\nI prefer move 1 2.", None),
        ("Answer: keep\nWait, a better answer: move 1 2", None),
        ("keep\nis what a beginner would do", None),
        ('{"rejected": {"move": "keep"}}', None),
        ('{"move": "keep", "answer": "move 1 2"}', None),
        ("Answer: keep\nNo, wait.\nFinal answer:\n\n_move 1 2_\nThen keep.", "move 1 2"),
        ('{"answer": "move 1 2", "why": "to keep the lead"}', "move 1 2"),
        ("<think>Answer: keep</think>move 1 2", "move 1 2"),
        ("<think>perhaps keep", None),
        ("I could keep.\nAnswer: place A1 5,5\nOr else keep.", None),
        ("move 1 22, keeping on", None),
        ("\\boxed{keep} is better than \\boxed{move 1 2}", None),
        ("<answer>keep</answer> or <answer>move 1 2</answer>", None),
        ("<answer>keep</answer> Actually, move 1 2.", None),
        ("Answer: keep\n\nWait, that is wrong. I will play move 1 2 instead.", None),
        ("Answer: keep\nor\nmove 1 2", None),
        ("Answer: keep\nThat answer is wrong.", None),
        ("<reasoning>\nAnswer: keep\nHm.</reasoning>\nI choose move 1 2", None),
        ("Answer: keep\n\nThis answer is best because it is safe.", "keep"),
        ("Answer:\n```text\nkeep\n```", "keep"),
        ("Answer\uff1akeep", "keep"),
        ("", None),
    ],
)
def test_a_move_is_read_from_a_free_reply(reply, move):
    action = read_move(reply, dict(enumerate(MOVES)))
    assert (None if action is None else MOVES[action]) == move


@pytest.mark.parametrize("line", (ROOT / "tests/cases/replies.jsonl").read_text().splitlines())
def test_a_worked_reply_is_read_rightly(line):
    case = json.loads(line)
    moves = dict(enumerate(case["legal"]))
    assert moves.get(read_move(case["reply"], moves)) in case["right"]


def test_names_that_differ_only_in_case_must_be_given_exactly():
    moves = {0: "take Bo", 1: "take BO"}
    assert [read_move(f"Answer: take {name}", moves) for name in ("Bo", "BO", "bo")] == [0, 1, None]


@pytest.mark.timeout(120)
def test_a_model_may_run_an_evaluation_before_it_answers():
    def first_legal(observations, action_masks):
        return action_masks.argmax(axis=1)

    def with_a_tool(prompt):
        town_envs.evaluate(first_legal, "town66_solo", games=1)
        return first_listed(prompt)

    player = town_envs.text_player(with_a_tool)
    assert town_envs.evaluate(player, "town66", against=first_legal, games=2).forced_moves == 0


@pytest.mark.parametrize("game", GAMES)
def test_it_plays_the_moves_that_it_names(game):
    def first_legal(observations, action_masks):
        return action_masks.argmax(axis=1)

    text, plain = (
        town_envs.evaluate(player, game, games=6)
        for player in (town_envs.text_player(first_listed), first_legal)
    )
    assert (text.per_deal, text.forced_moves) == (plain.per_deal, 0)


@pytest.mark.parametrize("game", ["Town66", "Town66Solo"])
def test_a_prompt_depends_on_nothing_hidden_and_names_no_unseen_tile(game):
    env = gymnasium.make(f"town_envs:{game}-v0").unwrapped
    env.reset(seed=3)
    is_over, chance = False, np.random.default_rng(0)
    while not is_over:
        prompt = prompt_for(env.states, 0)
        assert prompt == prompt_for(env.resampled(1).states, 0)
        seen, situation = env.information_state(), prompt[prompt.index(" see:\n") :]
        assert all(tile in seen for tile in TILE_NAMES if tile in situation)
        is_over = env.step(chance.choice(list(env.legal_moves())))[2]


def test_a_prompt_has_the_options_in_force_the_history_and_the_legal_moves():
    cast = [{"name": f"mayor{n}", "invest": n, "skill": "none"} for n in range(1, 5)]
    options = {"characters": cast, "row_vp": [2, 3, 5, 7, 11], "last_round": "finish"}
    env, made = town_envs.town_builders_v0.env(reward="win", **options), []
    env.reset(seed=0)
    for _ in range(3):
        action, name = min(env.legal_moves().items())
        made.append(f"seat {env.position()['to_move']}: {name}")
        env.step(action)
    prompt = prompt_for(env.states, 0)
    expected = ["mayor4: invests 4", "2, 3, 5, 7, 11", "played out", "Only finishing first"]
    assert all(words in prompt for words in [*expected, "\n".join(made), "You are seat 1,"])
    assert "banker" not in prompt and legal_in(prompt) == list(env.legal_moves().values())


def test_it_asks_again_and_then_moves_at_random_and_says_so(tmp_path):
    prompts = []

    def third_time_lucky(prompt):
        prompts.append(prompt)
        return first_listed(prompt) if prompt.count("did not end") == 2 else "pass"

    def played(**settings):
        prompts.clear()
        player = town_envs.text_player(third_time_lucky, **settings)
        return town_envs.evaluate(player, "town66_solo", games=3, record=tmp_path / str(settings))

    assert played().forced_moves == 0
    result = played(retries=1)
    records = [json.loads(file.read_text()) for file in tmp_path.glob("*retries*/game*.json")]
    assert result.forced_moves == sum(len(one["moves"]) for one in records) == len(prompts) / 2
    assert f"{result.forced_moves} moves made at random" in str(result)


def test_every_kind_of_result_counts_forced_moves(tmp_path):
    player = town_envs.text_player(mumbles, retries=0)
    results = [
        town_envs.evaluate("random", "town66", against=player, games=2),
        town_envs.tournament([player, "random"], "town66", games=2),
        town_envs.benchmark(player, deals=2, entry=tmp_path / "entry.json"),
        town_envs.benchmark(player, "town66", deals=1),
    ]
    assert all(result.to_dict()["forced_moves"] > 2 for result in results)
    assert town("verify", tmp_path / "entry.json").status == 0


@pytest.mark.slow
def test_workers_and_threads_change_no_result():
    results = [
        town_envs.evaluate(
            town_envs.text_player(mumbles, threads=n), GAMES[1], games=110, workers=n
        )
        for n in (1, 2)
    ]
    assert results[0] == results[1]


def test_many_games_are_asked_about_at_once():
    together = threading.Barrier(8, timeout=60)

    def waits_for_the_others(prompt):
        if "moves since" not in prompt:
            together.wait()
        return first_listed(prompt)

    assert town_envs.evaluate(town_envs.text_player(waits_for_the_others), GAMES[1], games=8).mean


def test_it_is_an_opponent_in_a_vector_environment():
    prompts = []
    player = town_envs.text_player(lambda prompt: prompts.append(prompt) or first_listed(prompt))
    envs = gymnasium.make_vec("town_envs:TownBuilders-v0", 2, opponent=player, seat=2)
    envs.reset(seed=0)
    assert re.search(r"moves since then:\n(seat 0: .*\n)*seat 0: take", prompts[-1])


def test_a_reply_that_is_not_text_is_refused():
    with pytest.raises(ValueError, match="must return the reply as a str"):
        town_envs.evaluate(town_envs.text_player(lambda prompt: None), GAMES[1], games=1)


class Reader:
    def __init__(self, move=None):
        self.move, self.pages = move, []

    def reset(self, seed):
        pass

    def act(self, env):
        self.pages.append(env.render())
        return self.move or min(env.unwrapped.legal_moves().items())[1]


def test_an_object_reads_its_seats_view_and_may_answer_with_a_name():
    town_envs.evaluate(reader := Reader(), "town66", games=2)
    assert re.search(r"seat 0: (\w\d ){4}.*\nseat 1: (\w\? ?){4}", reader.pages[0])
    with pytest.raises(ValueError, match=r"Reader.*game 0, move 1: move 'fly' is illegal.*place"):
        town_envs.evaluate(Reader("fly"), "town66", games=2)


def test_a_model_is_known_by_its_settings_and_its_name_in_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("two_models.py").write_text(
        "import town_envs\n"
        "small = town_envs.text_player(lambda prompt: '', retries=0, settings={'model': 's'})\n"
    )
    player = agent_named("two_models:small")
    assert player.name == "two_models:small"
    assert player.settings(find_game("town66").ruleset()) == {"model": "s", "retries": 0}
