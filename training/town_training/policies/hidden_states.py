"""Packing a module's hidden state into one tensor that NumPy can hold, and unpacking it again."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from town_envs.checks import InputError


class HiddenForm(NamedTuple):
    """The structure of a hidden state: one tensor, or a tuple such as an LSTM's `(h, c)`."""

    is_tuple: bool
    shapes: list[torch.Size]  # the shape of one row of each tensor
    dtypes: list[torch.dtype]

    @classmethod
    def of(cls, hidden: Any, rows: int, method: str) -> "HiddenForm":
        """Find the structure of `hidden`. Error messages say that `method` returned `hidden`."""
        is_tuple = isinstance(hidden, tuple | list)
        parts = hidden if is_tuple else [hidden]
        if not parts or not all(isinstance(part, Tensor) for part in parts):
            raise InputError(
                f"{method} must give the hidden state as a tensor or a tuple of tensors, not as "
                f"{type(hidden).__name__}"
            )
        if any(part.shape[:1] != (rows,) for part in parts):
            raise InputError(
                f"{method} must give a hidden state whose first axis has a row for each of the "
                f"{rows} games, not one of shape {' and '.join(str([*p.shape]) for p in parts)}. "
                "nn.GRU and nn.LSTM put their layers first: transpose the state, or use a cell"
            )
        return cls(is_tuple, [part.shape[1:] for part in parts], [part.dtype for part in parts])

    def pack(self, hidden: Any, rows: int, method: str) -> Tensor:
        found = self.of(hidden, rows, method)
        if found[:2] != self[:2]:
            raise InputError(
                f"{method} must return the next hidden state in the form that initial_hidden gives "
                f"it: rows of shape {self._described()}, not {found._described()}"
            )
        if not self.is_tuple:
            is_brain_float = self.dtypes == [torch.bfloat16]  # NumPy has no such type.
            packed: Tensor = hidden.to(torch.float32 if is_brain_float else self.dtypes[0])
            return packed
        fits = all(dtype.is_floating_point and dtype.itemsize <= 4 for dtype in self.dtypes)
        common = torch.float32 if fits else torch.float64
        return torch.cat([part.reshape(rows, -1).to(common) for part in hidden], dim=1)

    def unpack(self, packed: Tensor) -> Any:
        """Rebuild the module's hidden state from copies, which the module may change in place."""
        if not self.is_tuple:
            return packed.to(self.dtypes[0], copy=True)
        parts = packed.split([shape.numel() for shape in self.shapes], dim=1)
        return tuple(
            part.reshape(len(packed), *shape).to(dtype, copy=True)
            for part, shape, dtype in zip(parts, self.shapes, self.dtypes, strict=True)
        )

    def _described(self) -> str:
        return " and ".join(str(list(shape)) for shape in self.shapes)
