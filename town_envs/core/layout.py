"""The layout of an observation: named fields in a flat vector."""

import math
from collections import namedtuple
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np


class Field(NamedTuple):
    """One named part of an observation vector.

    Attributes:
        name: The field's name.
        start: The index of the field's first value in the vector.
        shape: The shape of the field's values.
        meaning: A short description of the field.
    """

    name: str
    start: int
    shape: tuple[int, ...]
    meaning: str

    @property
    def stop(self) -> int:
        """The index just after the field's last value in the vector."""
        return self.start + math.prod(self.shape)

    def of(self, vectors: np.ndarray) -> np.ndarray:
        """Take this field out of one vector or out of a batch of vectors.

        Args:
            vectors: An array `[..., vector size]`.

        Returns:
            An array `[..., *shape]` with the field's values.
        """
        return vectors[..., self.start : self.stop].reshape(*vectors.shape[:-1], *self.shape)


class Layout(Mapping[str, Field]):
    """Describes an observation as named fields that follow each other in one flat vector.

    A layout is a mapping from each field's name to its `Field`. `first + second` joins two layouts,
    and `str(layout)` gives a Markdown table of the fields.

    Args:
        *rows: One `(name, shape, meaning)` for each field, in order. `meaning` is a short
            description for the reader.

    Attributes:
        size: The length of the whole vector.

    Example:
        >>> from town_envs.gamekit import Layout
        >>> layout = Layout(("board", (3, 3), "1 for a stone"), ("turn", (1,), "1 on own turn"))
        >>> layout.size, layout["turn"].start
        (10, 9)
    """

    def __init__(self, *rows: tuple[str, tuple[int, ...], str]) -> None:
        self._fields: dict[str, Field] = {}
        self.size = 0
        for name, shape, meaning in rows:
            self._fields[name] = Field(name, self.size, shape, meaning)
            self.size = self._fields[name].stop

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __add__(self, other: "Layout") -> "Layout":
        fields = [*self.values(), *other.values()]
        return Layout(*((field.name, field.shape, field.meaning) for field in fields))

    def __str__(self) -> str:
        """Format the fields as a Markdown table."""
        rows = [
            f"| `{field.name}` | {field.start} | {'×'.join(map(str, field.shape))} "
            f"| {field.meaning} |"
            for field in self.values()
        ]
        return "\n".join(["| field | start | shape | meaning |", "|---|---|---|---|", *rows])

    def starts(self) -> Any:
        """Return each field's first index in a named tuple, which compiled code can read."""
        starts = [field.start for field in self.values()]
        return namedtuple("Starts", self)(*starts)  # type: ignore[arg-type]
