"""The PPO settings whose defaults depend on the kind of policy."""

from town_envs.network.policy_settings import EQUIVARIANT, MLP, MOVES

_MOVES_AT_A_TABLE = {
    "learning_rate": 4e-3,
    "batch_size": 1024,
    "gae_lambda": 0.85,
    "ent_coef": 0.08,
    "vf_coef": 0.5,
}
_RAW = {
    "learning_rate": 1e-3,
    "batch_size": 512,
    "gae_lambda": 0.7,
    "ent_coef": 0.02,
    "vf_coef": 0.5,
}
_BY_KIND = {
    MLP: {"learning_rate": 3e-3},
    EQUIVARIANT: {"learning_rate": 4e-3, "batch_size": 256, "ent_coef": 0.05},
}
KEYS_BY_POLICY = set(_RAW)


def ppo_defaults(kind: str, is_solo: bool) -> dict[str, float]:
    """What suits a kind of policy, in place of `PpoSettings`' own defaults."""
    if kind == MOVES:
        return {} if is_solo else _MOVES_AT_A_TABLE
    # A solo game's values are counted in points, so their errors are far larger.
    return _RAW | _BY_KIND.get(kind, {}) | ({"vf_coef": 0.1} if is_solo else {})
