"""A language model as an agent: builds the prompts, and asks the model for moves."""

import contextvars
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from town_envs.agents.replies import read_move
from town_envs.agents.simple import RandomAgent
from town_envs.agents.user_agents import FunctionAgent, recordable
from town_envs.api.opponents.bots import Bot
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.game import Ruleset
from town_envs.core.information import recall, require_public_moves
from town_envs.core.states import States

_ASK = 'Choose one legal move. End your reply with "Answer:" and that move, exactly as listed.'
_REWARDS = {
    "rank": "You gain for each seat that you finish ahead of, and lose for each ahead of you.",
    "win": "Only finishing first counts.",
}


def rules_text(ruleset: Ruleset) -> str:
    game, options = ruleset.game, ruleset.options
    if not game.has_module("wording"):
        return (
            f"You are playing {game.name}, with the options {json.dumps(ruleset.option_values())}."
        )
    wording = game.module("wording")
    rules = [f"{topic}: {rule}" for topic, rule in wording.rules(options).items()]
    if reward := _REWARDS.get(getattr(options, "reward", "")):
        rules.append(f"Your reward: {reward}")
    legend = ["", wording.legend(options)] if hasattr(wording, "legend") else []
    return "\n".join([f"You are playing {wording.TITLE}. {wording.SUMMARY}", "", *rules, *legend])


def prompt_for(states: States, row: int) -> str:
    ruleset, notation, seat = states.ruleset_of(row), states.game.notation, int(states.to_move[row])
    start, moves = recall(states, row, seat)
    parts = [rules_text(ruleset)]
    if not states.game.is_solo:
        parts.append(f"You are seat {seat}, of seats 0 to {ruleset.num_players - 1}.")
    if moves:
        lines = (move if states.game.is_solo else f"seat {who}: {move}" for who, move in moves)
        parts.append(f"At the start you saw:\n{notation.text(start, ruleset.options)}")
        parts.append("\n".join(["The moves since then:", *lines]))
    now = notation.text(notation.seen_by(states.position(row), seat), ruleset.options)
    legal = "\n".join(["Your legal moves:", *states.legal_moves(row).values()])
    return "\n\n".join([*parts, f"Now you see:\n{now}", legal, _ASK])


class TextAgent(FunctionAgent):
    reads_moves = is_costly = True
    sees_many_games = False  # Each prompt is about one game.

    def __init__(
        self, complete: Callable[[str], str], retries: int, threads: int, declared: dict[str, Any]
    ) -> None:
        super().__init__(complete)
        self.retries, self.threads, self._declared = retries, threads, declared

    def check(self, ruleset: Ruleset) -> None:
        require_public_moves(ruleset, "a language model can play it")

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return super().settings(ruleset) | self._declared | {"retries": self.retries}

    def new_bot(self, states: States) -> Bot:
        return _TextBot(self)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.new_bot(states).step(states, rows, keys)


class _TextBot(Bot):
    def __init__(self, agent: TextAgent) -> None:
        self._agent = agent

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        threads = self._agent.threads
        prompts = [prompt_for(states, row) for row in rows.tolist()]
        moves = [states.legal_moves(row) for row in rows.tolist()]
        # With copies of this thread's context, `complete` may use the global random generators that
        # this thread has seeded.
        contexts = [contextvars.copy_context() for _ in prompts]
        with ThreadPoolExecutor(threads) as pool:
            asked = (pool.map if threads > 1 else map)(
                lambda context, *question: context.run(self._ask, *question),
                contexts,
                prompts,
                moves,
            )
            actions = np.array(list(asked), np.int64)
        self.forced_moves += int((actions < 0).sum())
        return np.where(actions < 0, RandomAgent().step(states, rows, keys), actions)

    def _ask(self, prompt: str, moves: Mapping[int, str]) -> int:
        agent = self._agent
        for _ in range(1 + agent.retries):
            reply = agent.policy(prompt)
            if not isinstance(reply, str):
                raise InputError(f"{agent.name} must return the reply as a str, not {shown(reply)}")
            if (action := read_move(reply, moves)) is not None:
                return action
            prompt += f"\n\nYour reply did not end with exactly one legal move. {_ASK}"
        return -1


def text_player(
    complete: Callable[[str], str],
    *,
    retries: int = 2,
    threads: int = 16,
    settings: Mapping[str, Any] | None = None,
) -> TextAgent:
    """Make an agent that asks a language model for each move.

    Each prompt is complete by itself. It contains the rules, the seat's view of the first position,
    all the moves since then as the seat saw them, the seat's current view, and the legal moves.

    A reply counts only if its final answer is exactly one legal move. The final answer is one of
    the following:

    - the line after the last `Answer:`, `The answer is` or heading `Answer`
    - the text inside `<answer>` tags or inside `\\boxed{}`
    - the value of the key `answer`, `move` or `action` in a JSON object that ends the reply
    - the whole reply, if the reply has none of these forms

    Letter case, spacing, Markdown, and `<think>` or `<reasoning>` blocks are ignored. An answer
    does not count if two tags give different moves, or if a word such as "wait" or "actually"
    follows the answer.

    Args:
        complete: A function that takes a prompt and returns the model's reply. An exception in this
            function stops the run, so retry failed requests inside the function.
        retries: How many more times the model is asked after a reply that does not count. If no
            reply counts, the agent makes a random legal move, and the result's `forced_moves`
            counts that move.
        threads: The number of threads that call `complete` at the same time, each for a different
            game. Pass 1 if `complete` is not thread-safe.
        settings: A dict that describes the model, such as `{"model": "my-model"}`. Results and
            benchmark entries record the dict. An interrupted benchmark also uses the dict to
            recognise which saved games belong to this model.

    Returns:
        An agent that you can pass to `evaluate`, `tournament` or `benchmark`, or use as an
        opponent.

    Raises:
        ValueError: If `complete` is not callable, if `retries` is negative, or if `threads` is not
            from 1 to 1,024.

    Example:
        >>> import town_envs
        >>> def complete(prompt):  # Ask your model here.
        ...     moves = prompt.split("Your legal moves:")[1].strip().splitlines()
        ...     return "Answer: " + moves[0]
        >>> agent = town_envs.text_player(complete)
        >>> town_envs.evaluate(agent, "town66", games=2, quiet=True).forced_moves
        0
    """
    if not callable(complete):
        raise InputError(
            f"text_player takes a function from prompt to reply, not {shown(complete)}"
        )
    counts = whole_number("retries", retries, 0), whole_number("threads", threads, 1, 1024)
    return TextAgent(complete, *counts, recordable("a language model", settings))
