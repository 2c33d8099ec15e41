"""Reads a network from an ONNX file, which may not run custom code or read other files."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents.evaluators import ArrayEvaluator
from town_envs.checks import InputError, require, shown
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_envs.network.checkpoints import MAX_TENSOR_BYTES, TrainedOn, sha256

OBSERVATIONS, MASKS, LOGITS, VALUES = "observations", "action_masks", "logits", "values"
ORIGIN = "town_envs"  # the key in a file's metadata that names its game
TRAINED_WITH = "town_envs.trained_with"  # the metadata key for the agents that it was trained with
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


def read_onnx(name: str, path: Path) -> ArrayEvaluator:
    if path.stat().st_size > MAX_TENSOR_BYTES:
        raise InputError(f"{path} is too large: over {MAX_TENSOR_BYTES:,} bytes")
    return onnx_evaluator(name, path.read_bytes())


def onnx_evaluator(name: str, content: bytes) -> ArrayEvaluator:
    model = _OnnxModel(name, content)
    return ArrayEvaluator(
        name,
        model,
        model.origin,
        sha256(content),
        shape=model.shape(),
        has_values=model.has_values,
        runs_user_code=False,
    )


class _OnnxModel:
    def __init__(self, name: str, content: bytes) -> None:
        for module in "onnx", "onnxruntime":
            require(module, "onnx", f"the agent {name}")
        import onnx
        from google.protobuf.message import DecodeError

        try:
            model = onnx.load_model_from_string(content)
        except DecodeError as error:
            raise InputError(f"{name} is damaged, or is not an ONNX file ({error})") from None
        _require_self_contained(name, model, {(f.domain, f.name) for f in model.functions})
        self.name, self._content = name, content
        self._inputs = {
            each.name: onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type or 1)
            for each in model.graph.input
            if each.name in {given.name for given in self._session.get_inputs()}
        }
        outputs = [each.name for each in self._session.get_outputs()]
        if self._inputs.keys() - {MASKS} != {OBSERVATIONS} or LOGITS not in outputs:
            raise InputError(
                f"{name} must have the inputs {OBSERVATIONS} and {MASKS} and the output {LOGITS}, "
                f"and has {shown(list(self._inputs))} and {shown(outputs)}"
            )
        kind = self._inputs[OBSERVATIONS]
        self._takes_levels = kind.kind in "iu" and kind != np.int8
        if kind.kind != "f" and not self._takes_levels:
            raise InputError(
                f"{name} takes {OBSERVATIONS} as {kind}, which cannot hold them: export it for "
                "float32 from 0 to 1, or for uint8 from 0 to 255"
            )
        self.has_values = VALUES in outputs
        metadata = {each.key: each.value for each in model.metadata_props}
        self.origin = _origin(name, metadata[ORIGIN]) if metadata.get(ORIGIN) else None
        self.trained_with = metadata[TRAINED_WITH].split() if TRAINED_WITH in metadata else None

    def __call__(self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray) -> Any:
        given = {OBSERVATIONS: observations, MASKS: masks}
        if self._takes_levels:
            given[OBSERVATIONS] = np.rint(255 * given[OBSERVATIONS])
        feed = {key: np.ascontiguousarray(given[key], kind) for key, kind in self._inputs.items()}
        try:
            logits, *values = self._session.run([LOGITS, VALUES][: 1 + self.has_values], feed)
        except Exception as error:  # onnxruntime's errors have no more specific base class.
            raise InputError(f"{self.name} cannot run on {len(masks)} rows: {error}") from None
        return logits, values[0] if values else np.zeros(len(masks))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    @functools.cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            return onnxruntime.InferenceSession(self._content, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{self.name} is not a network that can run: {error}") from None

    def shape(self) -> tuple[int | None, int | None]:
        """Return the lengths of an observation and of the logits, or None where they may vary."""
        session = self._session
        shapes = {each.name: each.shape for each in (*session.get_inputs(), *session.get_outputs())}
        seen = shapes[OBSERVATIONS]
        if seen and (len(seen) != 2 or isinstance(seen[0], int)):
            raise InputError(
                f"{self.name} must take any number of rows of {OBSERVATIONS}, not {seen}: "
                "export it with a dynamic first axis"
            )
        widths = (shape[-1] if shape else None for shape in (seen, shapes[LOGITS]))
        size, num_actions = (width if isinstance(width, int) else None for width in widths)
        return size, num_actions


def described_origin(origin: TrainedOn) -> str:
    ruleset, size, counts = origin
    return json.dumps([ruleset.game.id, ruleset.option_values(), size, counts])


def _origin(name: str, described: str) -> TrainedOn:
    try:
        game, options, size, counts = json.loads(described)
        return TrainedOn(find_game(game).ruleset(**options), int(size), tuple(counts))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{name}: its metadata {ORIGIN} cannot be used: {error}") from None


def _require_self_contained(name: str, message: Any, functions: set[tuple[str, str]]) -> None:
    """Refuse a model that has weights in another file or uses a non-standard operator.

    The check is recursive, because tensors and nodes may be inside subgraphs, functions, attributes
    or sparse tensors.
    """
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        if message.external_data or message.data_location:
            raise InputError(
                f"{name} keeps weights in another file, which is not allowed: save it as one file, "
                "for example with torch.onnx.export(..., external_data=False)"
            )
        return
    is_foreign = kind == "NodeProto" and message.domain not in _DOMAINS
    if is_foreign and (
        (message.domain, message.op_type) not in functions or "microsoft" in message.domain
    ):
        raise InputError(f"{name} uses {shown(message.op_type)}, which is not a standard operator")
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "DESCRIPTOR") else value:
                _require_self_contained(name, part, functions)
