"""A config's `policy`, which a checkpoint keeps."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from town_envs.checks import InputError
from town_envs.core.game import Game
from town_envs.network.features import newest_version
from town_envs.settings import MistakeError, Settings, WholeNumber

BUILT_IN = MOVES, MLP, EQUIVARIANT = "moves", "mlp", "equivariant"
_KEYS_OF = {
    MOVES: {"net_arch", "features", "rival_values"},
    MLP: {"net_arch", "kwargs", "symmetries"},
}
Width = Annotated[WholeNumber, Field(ge=1, le=4096)]


class PolicySettings(Settings):
    kind: str = Field(
        MOVES, description="`moves`, `mlp`, `equivariant`, or a name given to `register_policy`"
    )
    net_arch: list[Width] = Field(
        [64, 64], min_length=1, max_length=8, description="the widths of the hidden layers"
    )
    features: Annotated[WholeNumber, Field(ge=0)] | None = Field(
        None, description="`moves`: the version of the move features; by default the newest"
    )
    rival_values: bool | None = Field(
        None,
        description="`moves`: also learn the other seats' values, which `expert` uses; by default "
        "wherever there are other seats",
    )
    kwargs: dict[str, Any] = Field({}, description="for the constructor of any policy but `moves`")
    symmetries: bool = Field(
        False, description="learn from randomly renamed positions; not for `moves`"
    )

    @field_validator("net_arch", mode="before")
    @classmethod
    def _has_no_towers(cls, layers: Any) -> Any:
        if isinstance(layers, dict) or (isinstance(layers, list) and dict in map(type, layers)):
            raise InputError(
                "give a list of widths; an mlp's separate towers go in policy.kwargs, as "
                "net_arch: {pi: [64], vf: [64]}"
            )
        return layers

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        if ignored := [key for key in given if given[key] and key not in self.used()]:
            advice = "" if self.kind in _KEYS_OF else ": its settings go under kwargs"
            raise MistakeError(
                {key: f"the policy {self.kind} takes no {key}{advice}" for key in ignored}
            )
        return self

    def used(self) -> dict[str, Any]:
        """The keys that mean something for this kind."""
        return self.model_dump(
            mode="json", include={"kind", *_KEYS_OF.get(self.kind, {"kwargs", "symmetries"})}
        )

    def for_game(self, game: Game) -> Self:
        """With the defaults that depend on the game."""
        if self.kind != MOVES:
            return self.with_defaults(FORMAT_1)
        return self.with_defaults(
            {"features": newest_version(game), "rival_values": not game.is_solo}
        )


FORMAT_1 = {"features": 0, "rival_values": False}  # what a file from before these keys means
