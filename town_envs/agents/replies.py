"""Reads the chosen move from a language model's reply. An ambiguous reply is rejected."""

import json
import re
from collections.abc import Mapping

_THOUGHT = "(?:think|thinking|reasoning)"
_THOUGHTS = re.compile(rf"\A.*</{_THOUGHT}>|<{_THOUGHT}>.*", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"^```\w+\s*$", re.MULTILINE)
_JSON_AT_THE_END = re.compile(r"^(?:```json)?[ \t]*(\{.*\})[\s`]*\Z", re.DOTALL | re.MULTILINE)
_JSON_KEYS = "answer", "move", "action"
# An answer may be marked by a tag, by LaTeX's `\boxed`, or by the word "answer" as a label or a
# heading.
_MARKER = re.compile(
    r"<answer>(?P<tagged>[^<]*)</answer>"
    r"|\\boxed\{(?:\\text\w*\{)?(?P<boxed>[^{}]*)\}"
    r"|(?<![^\W_])answer[ \t*_\"']*(?:is\b[ *_]*:?|[:\uff1a]|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
# Only these words may come before the label. After other words, as in "a wrong answer:", the label
# may not introduce the model's choice.
_BEFORE_A_LABEL = {"so", "thus", "therefore", "my", "the", "final"}
_DENIALS = {"not", "wrong", "illegal"}
_SECOND_THOUGHTS = re.compile(
    r"\b(?:actually|wait|correction|instead(?! of)|second thought)\b|^\W*(?:or|no[,.:!])(?!\w)",
    re.IGNORECASE | re.MULTILINE,
)
# A question mark, a minus sign and a strikethrough change the meaning, so they count as words. All
# other punctuation is ignored.
_WORD = re.compile(r"[^\W_]+|\?|~~|-(?=\d)")


def read_move(reply: str, moves: Mapping[int, str]) -> int | None:
    """Return the action in a reply's final answer, if the answer is exactly one legal move.

    Args:
        reply: The model's text. Text inside `<think>` tags is ignored.
        moves: The name of each legal action.

    Returns:
        The action, or None if the model has to be asked again.
    """
    answer, rest = _final_answer(_THOUGHTS.sub("", reply), moves)
    lines = [line for line in _FENCE.sub("", answer).splitlines() if _words(line)]
    if _SECOND_THOUGHTS.search("\n".join([*lines[1:], rest])):
        return None
    first, second = (_named_by(line, moves) for line in [*lines, "", ""][:2])
    return first if second in (None, first) else None  # A list of moves is not a choice.


def _final_answer(reply: str, moves: Mapping[int, str]) -> tuple[str, str]:
    """Return the text that starts with the final answer, and any text after the answer's tag.

    The first text is empty if the reply has no acceptable answer.
    """
    if (answer := _json_answer(reply)) is not None:
        return answer, ""
    if not (markers := [each for each in _MARKER.finditer(reply) if not _is_prose(each, moves)]):
        return " ".join(reply.split()), ""  # The whole reply may be a move's name.
    last = markers[-1]
    if last.lastgroup:
        enclosed = {tuple(_words(each[each.lastgroup])) for each in markers if each.lastgroup}
        answer = " ".join(last[last.lastgroup].split())
        return answer if len(enclosed) == 1 else "", reply[last.end() :]
    sentence = re.split(r"[.!\n]", reply[: last.start()])[-1]
    return reply[last.end() :] if _BEFORE_A_LABEL.issuperset(_words(sentence)) else "", ""


def _is_prose(marker: re.Match[str], moves: Mapping[int, str]) -> bool:
    """Return whether the marker starts an ordinary remark, such as "this answer is safe".

    A remark contains no word from the name of any legal move.
    """
    words = set(_words(marker.string[marker.end() :].partition("\n")[0]))
    is_about_a_move = any(words.intersection(_words(name)) for name in moves.values())
    is_remark = bool(words) and not is_about_a_move and words.isdisjoint(_DENIALS)
    return is_remark and marker[0].lower().rstrip().endswith("is")


def _json_answer(reply: str) -> str | None:
    found = _JSON_AT_THE_END.search(reply)
    try:
        fields = json.loads(found[1] if found else "")
    except (ValueError, RecursionError):
        return None
    answers = {str(value) for key, value in fields.items() if key.lower() in _JSON_KEYS}
    return " ".join(answers.pop().split()) if len(answers) == 1 else ""


def _named_by(line: str, moves: Mapping[int, str]) -> int | None:
    words = _words(line)
    alike = [action for action, name in moves.items() if words and _words(name) == words]
    # Names that a user gave to characters may differ only in case or punctuation.
    if len(alike) > 1:
        alike = [action for action in alike if moves[action] == line.strip(" .*`")]
    return alike[0] if len(alike) == 1 else None


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
