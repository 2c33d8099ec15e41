"""Reading the move that a language model chose. A doubtful reply is not read at all."""

import json
import re
from collections.abc import Mapping

_THOUGHT = "(?:think|thinking|reasoning)"
_THOUGHTS = re.compile(rf"\A.*</{_THOUGHT}>|<{_THOUGHT}>.*", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"^```\w+\s*$", re.MULTILINE)
_JSON_AT_THE_END = re.compile(r"^(?:```json)?[ \t]*(\{.*\})[\s`]*\Z", re.DOTALL | re.MULTILINE)
_JSON_KEYS = "answer", "move", "action"
# What may announce an answer: a tag, LaTeX's box, or the word as a label or a heading.
_MARKER = re.compile(
    r"<answer>(?P<tagged>[^<]*)</answer>"
    r"|\\boxed\{(?:\\text\w*\{)?(?P<boxed>[^{}]*)\}"
    r"|(?<![^\W_])answer[ \t*_\"']*(?:is\b[ *_]*:?|[:\uff1a]|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
# Other words before a label, as in "a wrong answer:", may make it something else than a choice.
_BEFORE_A_LABEL = {"so", "thus", "therefore", "my", "the", "final"}
_DENIALS = {"not", "wrong", "illegal"}
_SECOND_THOUGHTS = re.compile(
    r"\b(?:actually|wait|correction|instead(?! of)|second thought)\b|^\W*(?:or|no[,.:!])(?!\w)",
    re.IGNORECASE | re.MULTILINE,
)
# A question mark, a minus sign and a line through the text change what is said. Other marks do not.
_WORD = re.compile(r"[^\W_]+|\?|~~|-(?=\d)")


def read_move(reply: str, moves: Mapping[int, str]) -> int | None:
    """The action that a reply gives as its final answer, if that is exactly one legal move.

    Args:
        reply: The model's text. Whatever lies inside `<think>` is ignored.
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
    """The text that begins with the answer, if there is one, and any text after its tag."""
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
    """Whether it begins a remark such as "this answer is safe", which has no word of any move."""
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
    if len(alike) > 1:  # The names of a user's characters may differ only in case or punctuation.
        alike = [action for action in alike if moves[action] == line.strip(" .*`")]
    return alike[0] if len(alike) == 1 else None


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
