"""Lets compiled code write text, by joining words from a fixed list."""

from collections.abc import Iterable

import numpy as np

from town_envs.jit import compiled

MAX_BYTES_A_MOVE = 64  # the most text that a game's `history.recall` may write for one move


def word_table(words: Iterable[str]) -> np.ndarray:
    """Encode the words as a uint8 array `[words, letters]`, padded with zeros."""
    padded = np.array([word.encode("ascii") for word in words])
    return padded.view(np.uint8).reshape(len(padded), -1)


@compiled
def write_word(text: np.ndarray, at: int, word: np.ndarray) -> int:
    """Write one row of a `word_table` at index `at`, and return the index after the word."""
    for letter in word:
        text[at] = letter
        at += letter != 0
    return at
