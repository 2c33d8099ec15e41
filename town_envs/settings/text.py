"""From a file's bytes to text that a YAML parser takes, however an editor saved it."""

import codecs
import re
from pathlib import Path

from town_envs.settings.mistakes import Mistake, Place, SettingsError

MOST_BYTES = 100_000
UNREADABLE = "\N{REPLACEMENT CHARACTER}"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's mark, with which it begins.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ODD_SPACES = re.compile("[\t\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}]")
_CONTROLS = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]")


def read_text(path: Path) -> tuple[str, list[Mistake]]:
    """The file's text, and a mistake for each line that is indented with a tab.

    Bytes of a legacy encoding become `UNREADABLE`, which does no harm in a comment.
    """
    whole = Place(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise SettingsError([Mistake(whole, f"cannot be read: {error.strerror}")]) from None
    if len(content) > MOST_BYTES:
        raise SettingsError([Mistake(whole, f"is over the limit of {MOST_BYTES:,} bytes")])
    text = content.decode(_encoding(content), errors="replace").replace("\ufeff", "")
    if "\0" in text:
        raise SettingsError([Mistake(whole, "is not a text file")])
    lines = re.split(r"\r*\n|\r", text)
    tabs = [
        Mistake(Place(str(path), number), "indented with a tab; YAML needs spaces")
        for number, line in enumerate(lines, 1)
        if re.match(r" *\t\s*[^\s#]", line)
    ]
    text = "\n".join(
        re.sub(r"^\s+", lambda indent: indent[0].expandtabs(2), line) for line in lines
    )
    return _CONTROLS.sub(UNREADABLE, _ODD_SPACES.sub(" ", text.rstrip("\x1a"))), tabs


def _encoding(content: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    if b"\0" in content[:2]:
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return "utf-8"
