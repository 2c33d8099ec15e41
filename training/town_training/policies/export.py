"""Exporting a network as an ONNX file. The file's outputs are checked before it is written."""

import contextlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException

from town_envs.agents import BatchedAgent, RandomAgent
from town_envs.agents.evaluators import ArrayEvaluator, Evaluator
from town_envs.agents.onnx_files import (
    LOGITS,
    MASKS,
    OBSERVATIONS,
    ORIGIN,
    TRAINED_WITH,
    VALUES,
    described_origin,
    onnx_evaluator,
)
from town_envs.agents.registry import is_built_in
from town_envs.arena.matches import play_deals, seeded_deals
from town_envs.checks import InputError, require
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.network.checkpoints import TrainedOn
from town_envs.network.layers import Network, unpack
from town_envs.network.policy_settings import MLP
from town_envs.system.files import write_atomically
from town_training.policies.outputs import MASKED, policy_and_value
from town_training.policies.torch_agents import TorchForward


class _Policy(nn.Module):
    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, values = policy_and_value(self.policy, observations, action_masks)
        return log_probs, values[:, 0]


class _Mlp(nn.Module):
    """A torch copy of a compiled `mlp` network, which came from a checkpoint or a zip."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        names, layers = list(map(str, range(len(network.layers)))), list[nn.Module]()
        arrays = unpack(network.weights, network.layers, names)
        for name in names:
            own = {part: torch.tensor(arrays[f"{name}.{part}"]) for part in ("weight", "bias")}
            linear = nn.Linear(own["weight"].shape[1], len(own["bias"]), device="meta")
            linear.load_state_dict(own, assign=True)
            layers += linear, nn.Tanh() if network.uses_tanh else nn.ReLU()
        self.actor = nn.Sequential(*layers[: 2 * network.policy_layers - 1])
        self.critic = nn.Sequential(*layers[2 * network.policy_layers : -1])

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations).where(action_masks, MASKED), self.critic(observations)[:, 0]


def export(agent: Any, path: Path) -> None:
    for package in "onnx", "onnxruntime", "onnxscript":
        require(package, "onnx", "town export")
    if path.suffix.lower() != ".onnx":
        raise InputError(f"the file must end in .onnx, and {path} does not")
    module, origin = _module_of(agent)
    ruleset, size = origin.ruleset, origin.observation_size
    observations, masks = _positions(ruleset).observe(np.arange(3))
    example = torch.tensor(observations[:, :size]), torch.tensor(masks).bool()
    try:
        model = _traced(module.eval(), example)
        if model.graph.input[0].type.tensor_type.shape.dim[0].dim_value:
            # The module calls `len(observations)`, which made the number of rows a constant. Only
            # strict tracing keeps that number variable.
            model = _traced(module, example, strict=True)
    except (torch.onnx.OnnxExporterError, TorchDynamoException) as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"{agent.name} cannot be exported, since torch says: {cause}") from None
    model.metadata_props.add(key=ORIGIN, value=described_origin(origin))
    if agent.trained_with is not None:
        names = " ".join(map(_without_path, agent.trained_with))
        model.metadata_props.add(key=TRAINED_WITH, value=names)
    for node in model.graph.node:  # A node's metadata has tracebacks with local paths.
        del node.metadata_props[:]
    content = model.SerializeToString()
    _require_alike(agent, onnx_evaluator(f"the export of {agent.name}", content), ruleset)
    write_atomically(path, content)


def _without_path(agent: str) -> str:
    """Return an opponent's name without any local path, because the file may be published."""
    name = agent.partition("@")[0] if is_built_in(agent) else agent
    return name if is_built_in(name) or name in ("self", "past") else "other"


def _module_of(agent: BatchedAgent) -> tuple[nn.Module, TrainedOn]:
    network, ruleset = None if agent.searches else agent.evaluator, agent.trained_on
    refusal = (
        "the moves policy tries each move with the game's rules, which an ONNX file cannot hold"
    )
    if network is None:
        refusal = "it is not a network alone: export a network that plays without search"
    elif network.has_memory:
        refusal = "it has a memory, and the ONNX file has no input for a hidden state"
    elif isinstance(network, ArrayEvaluator):
        if not (isinstance(network.forward, TorchForward) and network.origin):
            refusal = "it is not a torch network"
        elif network.kind is None:
            return _Policy(network.forward.policy), network.origin
    elif ruleset is None and network.shipped_name is None:
        refusal = "its shape fits no game's default options: save it with save_checkpoint"
    elif ruleset and (own := network.compiled(ruleset.game)) and own.policy_settings.kind == MLP:
        return _Mlp(own.network), own.trained_on or TrainedOn(ruleset, own.shape[0])
    raise InputError(f"{agent.name} cannot be exported: {refusal}")


def _traced(module: nn.Module, example: tuple[Tensor, Tensor], *, strict: bool = False) -> Any:
    rows, silenced = torch.export.Dim("rows"), logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            shapes = {0: rows}, {0: rows}
            program: Any = torch.onnx.export(
                torch.export.export(module, example, dynamic_shapes=shapes, strict=True)
                if strict
                else module,
                example,
                input_names=[OBSERVATIONS, MASKS],
                output_names=[LOGITS, VALUES],
                dynamic_shapes=shapes,
                dynamo=True,
                verbose=False,
            )
    finally:
        logging.disable(silenced)
    return program.model_proto


def _positions(ruleset: Ruleset) -> States:
    """Return every position of a few random games."""
    parts: list[States] = []
    agents, deals = (
        [RandomAgent()] * ruleset.num_players,
        seeded_deals(0, range(4), purpose="export"),
    )
    play_deals(ruleset, agents, deals, lambda states, rows, _: parts.append(states.copies(rows)))
    positions, first = States(ruleset, sum(map(len, parts))), 0
    for part in parts:
        rows = np.arange(len(part))
        positions.put(first + rows, part, rows)
        first += len(part)
    return positions


def _require_alike(agent: Any, exported: Evaluator, ruleset: Ruleset) -> None:
    positions = _positions(ruleset)
    for rows in np.arange(1), np.arange(len(positions)):
        (priors, values), (expected, expected_values) = (
            each.policy_and_value(positions, rows) for each in (exported, agent)
        )
        if not np.allclose(np.exp(priors), np.exp(expected), atol=2e-3) or not np.allclose(
            values, expected_values, 2e-3, 2e-3
        ):
            raise InputError(
                f"{agent.name} cannot be exported: the file would give other numbers than the "
                "network"
            )
