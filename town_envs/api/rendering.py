"""The render modes of the single environments."""

from town_envs.core.game import Position, Ruleset

RENDER_MODES = ["ansi"]


class Renderer:
    def __init__(self, ruleset: Ruleset, mode: str) -> None:
        self._ruleset = ruleset
        self._mode = mode

    def render(self, position: Position, seat: int | None) -> str:
        """What `seat` sees, or with no seat what a spectator does: everything."""
        notation = self._ruleset.game.notation
        view = position if seat is None else notation.seen_by(position, seat)
        return notation.text(view, self._ruleset.options)

    def close(self) -> None:
        pass
