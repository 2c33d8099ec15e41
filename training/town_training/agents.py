"""Loading an agent by name, and checking that the agent can play in a given environment."""

from typing import Any

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import Name, checkpoint_named, is_known_name
from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.network.checkpoints import Checkpoint
from town_training import require_training


def load_agent(
    name: Name,
    env: Any = None,
    seed: int | None = None,
    *,
    sample: bool = False,
    policy: type | None = None,
    **options: Any,
) -> BatchedAgent:
    """Load an agent by name, and check at once that the agent can play a given game.

    This function needs the `train` extra only for a network that runs in torch: the `equivariant`
    policy, or a policy of your own.

    Args:
        name: The agent's name or path, as `town_envs.agents.make_agent` takes it. Examples are
            `"ppo"`, `"search:100"`, a checkpoint's folder and a run's folder. A run's folder means
            the run's latest checkpoint, and `RUN/best` means the run's best checkpoint.
        env: The game that the agent must be able to play, as an environment, a batch or a game's
            name. By default, a checkpoint is checked against the game that it was trained on.
        seed: The seed of the agent's random choices.
        sample: Whether a network samples its moves from its policy. If False, the network plays its
            most likely legal move.
        policy: The network's class. This argument is needed only if the class was given to `train`
            as `policy=` and has not been registered with `register_policy`.
        **options: Game options for the check, such as `num_players=3`. They override the options of
            `env`.

    Returns:
        The agent. Its method `act(env)` returns an action for one environment, and
        `act_batch(games)` returns an action for each game of a batch.

    Raises:
        ValueError: If the name is unknown, the checkpoint is damaged, or the agent cannot play this
            game with these options.
        ImportError: If the agent needs torch, and the `train` extra is not installed.

    Example:
        >>> import town_envs, town_training
        >>> env = town_envs.town66_v0.env(num_players=3)
        >>> env.reset(seed=0)
        >>> agent = town_training.load_agent("ppo", env)
        >>> agent.act(env) in env.legal_moves()
        True
    """
    if policy is None or is_known_name(name):
        agent = make_agent(name, seed, sample=sample)
    else:
        agent = checkpoint_agent(
            str(name), checkpoint_named(name), policy, sample=sample, seed=seed
        )
    ruleset = agent.trained_on if env is None else ruleset_in(env)
    if ruleset is not None:
        agent.check(ruleset.changed(**options))
    elif options:
        raise InputError(f"{name} plays several games: give an environment or a game id")
    return agent


def checkpoint_agent(
    name: str, checkpoint: Checkpoint, policy: type | None = None, *, sample: bool, seed: int | None
) -> BatchedAgent:
    """Make an agent from a checkpoint whose network needs torch.

    `town_envs` never imports this package, so it finds this function through an entry point.
    """
    require_training(f"the agent {name}")
    from town_training.policies import kinds

    agent = kinds.checkpoint_agent(name, checkpoint, policy, sample=sample, seed=seed)
    agent.trained_with = checkpoint.description.trained_with
    return agent
