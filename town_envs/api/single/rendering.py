"""The render modes of the single environments. Drawing code is imported when first used."""

import warnings
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.states import States

if TYPE_CHECKING:
    from town_envs.pictures.window import Window

RENDER_MODES = ["ansi", "svg", "rgb_array", "human"]
FRAMES_PER_SECOND = 2


class Renderer:
    def __init__(self, game: Game, mode: str) -> None:
        self._game = game
        self._mode = mode

    def render(self, states: States, seat: int | None) -> str | np.ndarray | None:
        """Render the position as `seat` sees it. If `seat` is None, show everything."""
        from town_envs.pictures import raster, scenes

        ruleset, position = states.ruleset_of(0), states.position(0)
        if self._mode == "ansi":
            return self._text(ruleset, position, seat)
        canvas = scenes.picture(ruleset, position, seat)
        if self._mode == "svg":
            return canvas.svg()
        if self._mode == "rgb_array":
            return np.array(raster.image(canvas))
        if self._window is None:
            print(self._text(ruleset, position, seat), end="\n\n")
        else:
            self._window.show(canvas)
        return None

    def close(self) -> None:
        if window := vars(self).pop("_window", None):
            window.close()

    def _text(self, ruleset: Ruleset, position: Position, seat: int | None) -> str:
        from town_envs.pictures.scenes import view_of

        view = view_of(ruleset, position, seat)
        return self._game.notation.text(view, ruleset.options)

    @cached_property
    def _window(self) -> "Window | None":
        from town_envs.pictures.window import NoScreenError, Window

        try:
            return Window(self._game.id, FRAMES_PER_SECOND)
        except NoScreenError as error:
            message = f"render_mode='human' cannot open a window ({error}), so it prints the game"
            warnings.warn(message, stacklevel=2)
            return None
