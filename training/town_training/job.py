"""A training job, which is a complete config together with the agents and weights that it names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import checkpoint_named
from town_envs.checks import InputError
from town_envs.network.checkpoints import Checkpoint, TrainedOn
from town_envs.network.features import hidden_rules
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import MOVES
from town_envs.network.trained import check_can_play
from town_envs.system.hardware import cores
from town_training.configs.algorithms import BUILT_IN, registered
from town_training.configs.settings import PAST, SELF, Config
from town_training.policies.checking import dry_run
from town_training.policies.kinds import PolicyClass, PolicySpec, load_policy
from town_training.policies.state_dicts import weights_of


class Job(NamedTuple):
    """Everything that a run needs to start, in a form that can be sent to another machine."""

    config: Config
    spec: PolicySpec
    start: Arrays | None
    agents: dict[str, BatchedAgent]
    settings: dict[str, dict[str, Any]]  # the settings of `agents` and of `start_from`, by name
    labels: Mapping[str, str]  # each evaluation opponent's name in the log's columns
    section_values: dict[str, Any]  # the algorithm's section of the config, as plain values
    algorithm_settings: Any  # the same section, as the algorithm's constructor takes it
    algorithm: Any = None  # the `Algorithm` class
    cores: int = 0  # the cores that this run may use, if several runs share a machine

    @classmethod
    def of(
        cls,
        config: Config,
        own_class: PolicyClass | None = None,
        resumed: Checkpoint | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Job":
        """Build the job for a config, and raise if anything that it names is missing or unfit."""
        start, ruleset, origin = None, config.rulesets[0], resumed
        settings = dict(resumed.description.players) if resumed else {}
        if config.start_from is not None:
            origin = resumed or checkpoint_named(config.start_from, ruleset.game)
            policy = None if own_class else origin.description.policy
            config = config.completed(policy)
            trained_on = origin.trained_on._replace(player_counts=())
            check_can_play(str(config.start_from), config.policy.kind, trained_on, ruleset)
            start = weights_of(load_policy(origin, own_class))
            if not resumed:
                settings["start_from"] = {"weights_sha256": origin.checksum()}
        else:
            config = config.completed()
        trained_on = origin.trained_on if origin else TrainedOn.all_of(ruleset)
        spec = PolicySpec(config.policy, trained_on, own_class, config.optimizer).under(ruleset)
        spec.arguments()
        if ruleset.observes_rules and spec.trained_on.observation_size < ruleset.layout.size:
            raise InputError(
                f"{config.start_from} has no inputs for the rules, so it could never learn to read "
                "them: leave out options.observe_rules, or train a new network"
            )
        if not spec.is_compiled or "optimizer_kwargs" in config.policy.kwargs:
            dry_run(spec, is_new=resumed is None, calls_critic=config.algorithm in BUILT_IN)
        names = [*config.opponents, *config.evaluation.against]
        unique_names = {} if ruleset.game.is_solo else dict.fromkeys(names)
        agents = {name: make_agent(name) for name in unique_names if name not in (SELF, PAST)}
        for name, agent in agents.items():
            for each in config.rulesets:
                agent.check(each)
            settings[name] = agent.settings(ruleset)
        section = config.section_values, config.section.for_algorithm()
        job = cls(config, spec, start, agents, settings, labels or {}, *section)
        algorithm: Any = registered()[config.algorithm].choose_class(job)
        if config.policy.kind == MOVES and ruleset.hides_rules and not algorithm._reads_states:
            raise hidden_rules(ruleset, "choose a policy.kind other than moves")
        return job._replace(algorithm=algorithm)

    @property
    def threads(self) -> int:
        return self.config.threads or self.cores or cores()
