"""Turns pictures into pixels. This needs the `render` extra."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from town_envs.checks import require
from town_envs.pictures.canvas import Canvas
from town_envs.system.files import write_atomically

FRAME_MILLISECONDS = 700
LAST_FRAME_MILLISECONDS = 4000

_EXACT_COLOURS, _EDGE_COLOURS = 47, 80


def png(canvas: Canvas, zoom: float = 1) -> bytes:
    resvg = require("resvg_py", "render", "turning a picture into pixels")
    font = require("font_source_sans_pro", "render", "turning a picture into pixels")
    fonts = {
        "font_files": [font.SourceSansPro, font.SourceSansProSemibold],
        "skip_system_fonts": True,
    }
    return bytes(resvg.svg_to_bytes(svg_string=canvas.svg(), zoom=zoom, **fonts))


def image(canvas: Canvas, zoom: float = 1) -> Any:
    """Return the picture as a Pillow image in RGB."""
    return _pillow().open(io.BytesIO(png(canvas, zoom))).convert("RGB")


def save_gif(frames: Sequence[Canvas], path: Path) -> None:
    pillow = _pillow()
    # If all frames share a palette, each frame stores only its changes from the previous frame.
    palette = _palette([frames[0], frames[len(frames) // 2], frames[-1]])
    first, *rest = (
        image(frame).quantize(palette=palette, dither=pillow.Dither.NONE) for frame in frames
    )
    durations = [FRAME_MILLISECONDS] * len(rest) + [LAST_FRAME_MILLISECONDS]
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomically(path, gif.getvalue())


def _palette(samples: Sequence[Canvas]) -> Any:
    """Build a palette with the most common colours, and with further colours for edges.

    The most common colours are kept exactly, so that flat areas do not change colour.
    """
    pillow, width, height = _pillow(), samples[0].width, samples[0].height
    sheet = pillow.new("RGB", (width, height * len(samples)))
    for number, sample in enumerate(samples):
        sheet.paste(image(sample), (0, number * height))
    commonest = sorted(sheet.getcolors(sheet.width * sheet.height), reverse=True)[:_EXACT_COLOURS]
    palette = sheet.quantize(_EDGE_COLOURS, pillow.Quantize.MAXCOVERAGE)
    exact = [channel for _, colour in commonest for channel in colour]
    palette.putpalette(exact + palette.getpalette())
    return palette


def _pillow() -> Any:
    return require("PIL.Image", "render", "turning a picture into pixels")
