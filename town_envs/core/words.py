"""Writing text from compiled code, one word of a fixed list after another."""

from collections.abc import Iterable

import numpy as np

from town_envs.jit import compiled

MAX_BYTES_A_MOVE = 64  # that a game's `history.recall` may write


def word_table(words: Iterable[str]) -> np.ndarray:
    """uint8 `[words, letters]`, padded with zeros."""
    padded = np.array([word.encode("ascii") for word in words])
    return padded.view(np.uint8).reshape(len(padded), -1)


@compiled
def write_word(text: np.ndarray, at: int, word: np.ndarray) -> int:
    """Write a row of a `word_table`, and return where the next word goes."""
    for letter in word:
        text[at] = letter
        at += letter != 0
    return at
