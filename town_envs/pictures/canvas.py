"""A small SVG writer that also records the clickable areas of a picture."""

import html
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

PAPER = "#f6f0e4"
CARD = "#fffdf8"
RULE = "#e2d8c4"
INK = "#2b2d42"
FAINT = "#6f6a60"
ALARM = "#b3261e"

# The width of a picture for a phone. One unit is about one pixel there.
NARROW = 400

FONT = "Source Sans Pro"
_ANCHORS = {"left": "start", "centre": "middle", "right": "end"}

_NARROW_LETTERS = " .,:'·Ifijlrt"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    def grown(self, by: float) -> "Box":
        return Box(self.x - by, self.y - by, self.width + 2 * by, self.height + 2 * by)


class Spot(NamedTuple):
    """A part of a picture that can be clicked or highlighted.

    Attributes:
        box: The area of the spot.
        label: The name of the spot for a screen reader.
        tag: The number that move names use for the spot, if the picture does not show that number.
            The browser game prints the tag on the spot's outline.
    """

    box: Box
    label: str
    tag: str = ""


class Canvas:
    """An SVG picture.

    Extra keyword arguments of its methods are SVG attributes, with `_` for `-`.
    """

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.spots: dict[str, Spot] = {}
        self._parts: list[str] = []
        self._origin = 0.0, 0.0, 1.0

    def rect(self, box: Box, fill: str, radius: float = 0, **style: object) -> None:
        self._add("rect", **box._asdict(), rx=radius, fill=fill, **style)

    def circle(self, x: float, y: float, radius: float, fill: str, **style: object) -> None:
        self._add("circle", cx=x, cy=y, r=radius, fill=fill, **style)

    def path(self, outline: str, fill: str = "none", **style: object) -> None:
        self._add("path", d=outline, fill=fill, **style)

    def text(
        self,
        words: str,
        x: float,
        y: float,
        size: float,
        colour: str = INK,
        *,
        bold: bool = False,
        align: str = "left",
        room: float = float("inf"),
    ) -> None:
        """Draw one line of text, with its capital letters centred vertically on `y`.

        Text that is wider than `room` is squeezed, and is cut short if that is not enough.
        """
        # XML has no way to hold control characters or lone surrogates.
        words = "".join(
            "?" if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in words[:200]
        )
        while len(words) > 1 and 0.8 * size * _ems(words) > room:
            words = words[:-2] + "…"
        style: dict[str, object] = {"x": x, "y": y + 0.34 * size, "font_size": size, "fill": colour}
        style |= {"font_weight": 600 if bold else 400, "text_anchor": _ANCHORS[align]}
        if (width := size * _ems(words)) > 0.85 * room:  # A viewer's font may be wider.
            style |= {"textLength": min(width, room), "lengthAdjust": "spacingAndGlyphs"}
        self._parts.append(f"<text{_attributes(style)}>{html.escape(words)}</text>")

    @contextmanager
    def placed(self, x: float, y: float, scale: float = 1, **style: object) -> Iterator[None]:
        """Draw with the origin at `x`, `y` and everything `scale` times as large."""
        outer = left, top, zoom = self._origin
        self._origin = left + x * zoom, top + y * zoom, zoom * scale
        transform = f"translate({x:.1f} {y:.1f}) scale({scale:.3f})"
        self._parts.append(f"<g{_attributes({'transform': transform} | style)}>")
        yield
        self._parts.append("</g>")
        self._origin = outer

    def spot(self, name: str, box: Box, label: str, tag: str = "") -> None:
        left, top, zoom = self._origin
        x, y, width, height = (value * zoom for value in box)
        self.spots[name] = Spot(Box(left + x, top + y, width, height), label, tag)

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" fill="none" stroke-linecap="round" '
            f'stroke-linejoin="round" font-family="{FONT}, Helvetica, Arial, sans-serif">'
            f'<rect width="{self.width}" height="{self.height}" fill="{PAPER}"/>'
            f"{''.join(self._parts)}</svg>"
        )

    def _add(self, tag: str, **attributes: object) -> None:
        self._parts.append(f"<{tag}{_attributes(attributes)}/>")


def mixed(colour: str, other: str, share: float) -> str:
    """Blend two `#rrggbb` colours. `share` is the weight of `other`, from 0 to 1."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(own + share * (added - own)) for own, added in channels).hex()


def _ems(words: str) -> float:
    """Estimate the width of a line of text, in units of the font size."""
    spacing = (letter for letter in words if not unicodedata.combining(letter))
    return sum(
        1
        if unicodedata.east_asian_width(letter) in "WF"
        else 0.26
        if letter in _NARROW_LETTERS
        else 0.53
        for letter in spacing
    )


def _attributes(values: dict[str, object]) -> str:
    return "".join(
        f' {name.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
        for name, value in values.items()
    )
