"""The `policy` section of a training config. A checkpoint stores this section too."""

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
    """The `policy` section of a training config, which chooses the network.

    The `mlp` network accepts these keys in `kwargs`:

    - `activation_fn` is the activation function of the hidden layers: `Tanh` (the default) or
      `ReLU`.
    - `net_arch` gives the widths of the hidden layers, and overrides `policy.net_arch`. Write
      `{pi: [64], vf: [128]}` to give the actor and the critic different layers.
    - `ortho_init` says whether the initial weight matrices are orthogonal. The default is true.
    - `optimizer_class` is the name of the optimizer's class, such as `torch.optim.AdamW` or
      `RMSpropTFLike`. The default is Adam.
    - `optimizer_kwargs` is a mapping of further arguments for the optimizer's constructor.

    The `equivariant` network accepts these keys in `kwargs`:

    - `width` is the length of the vector that the network keeps for each tile, cell or town, from
      1 to 1,024. The default is 16 in TOWN66 and TOWN66 solo, and 48 in Town Builders.
    - `depth` is the number of message-passing layers, from 1 to 32. The default is 2.

    Attributes:
        kind: The kind of network. `moves` scores each legal move from its move features. `mlp` is
            Stable-Baselines3's `MlpPolicy`. `equivariant` reads only the observation, and shares
            its weights across the game's symmetries. A name that was given to `register_policy`
            selects your own network.
        net_arch: The widths of the hidden layers of a `moves` or `mlp` network. There can be 1 to 8
            layers, each with at most 4,096 units.
        features: The version of the move features that a `moves` network reads. Without a value,
            the game's newest version is used.
        rival_values: Whether a `moves` network also learns to predict the opponents' values, which
            the search of `expert` uses. Without a value, the network learns them in every
            multiplayer game.
        kwargs: The keyword arguments for the network's constructor, for every kind except `moves`.
        symmetries: Whether each training epoch applies random symmetries of the game to the
            observations, as data augmentation. A `moves` network does not accept this key, and the
            key cannot be combined with `ppo.target_kl`.
    """

    kind: str = MOVES
    net_arch: list[Width] = Field([64, 64], min_length=1, max_length=8)
    features: Annotated[WholeNumber, Field(ge=0)] | None = None
    rival_values: bool | None = None
    kwargs: dict[str, Any] = Field({})
    symmetries: bool = False

    @field_validator("net_arch", mode="before")
    @classmethod
    def _has_no_towers(cls, layers: Any) -> Any:
        if isinstance(layers, dict) or (isinstance(layers, list) and dict in map(type, layers)):
            raise InputError(
                "give a list of widths; to give an mlp's actor and critic different layers, "
                "write in policy.kwargs "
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
        """Return the keys and values that apply to this kind of network."""
        return self.model_dump(
            mode="json", include={"kind", *_KEYS_OF.get(self.kind, {"kwargs", "symmetries"})}
        )

    def for_game(self, game: Game) -> Self:
        """Fill in the defaults that depend on the game.

        Args:
            game: The game that the network will play.

        Returns:
            A copy of these settings in which `features` and `rival_values` have values.
        """
        if self.kind != MOVES:
            return self.with_defaults(FORMAT_1)
        return self.with_defaults(
            {"features": newest_version(game), "rival_values": not game.is_solo}
        )


# The values for a file that was written before these keys existed.
FORMAT_1 = {"features": 0, "rival_values": False}
