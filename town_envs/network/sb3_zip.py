"""Reads the weights from the zip file of a standard `MaskablePPO("MlpPolicy")`, without unpickling.

torch stores each tensor's numbers in a separate file, and lists the tensors' names and shapes in a
pickle. This module only scans the pickle for strings and integers. It never creates an object or
calls a function that the pickle names.
"""

import io
import json
import math
import pickletools
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from town_envs.checks import InputError
from town_envs.network.checkpoints import MAX_TENSOR_BYTES
from town_envs.network.layers import Arrays

_STOCK_POLICY = "sb3_contrib.common.maskable.policies"
_ACTIVATION = re.compile(r"<class 'torch\.nn\.modules\.activation\.(Tanh|ReLU)'>")
_ALLOWED_KWARGS = {":type:", ":serialized:", "net_arch", "activation_fn", "ortho_init"}
_ALLOWED_KWARGS |= {"optimizer_class", "optimizer_kwargs", "share_features_extractor"}
_READ_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)


class Sb3Model(NamedTuple):
    arrays: Arrays
    uses_tanh: bool


def read_zip(path: Path) -> Sb3Model:
    try:
        with zipfile.ZipFile(path) as outer:
            uses_tanh = _uses_tanh(json.loads(_member(outer, "data")))
            with zipfile.ZipFile(io.BytesIO(_member(outer, "policy.pth"))) as inner:
                return Sb3Model(_tensors(inner), uses_tanh)
    except _READ_ERRORS as error:
        raise refusal(path, f"it is damaged, or is not a saved model ({error})") from None
    except ValueError as error:
        raise refusal(path, error) from None


def refusal(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} cannot be read without unpickling, which could run any code: {cause}. "
        "If you trust the file, load it yourself:\n\n"
        "    import town_envs\n"
        "    from sb3_contrib import MaskablePPO\n\n"
        f"    model = MaskablePPO.load({str(path)!r})\n"
        '    print(town_envs.evaluate(model, "GAME"))'
    )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_TENSOR_BYTES:
        raise InputError(f"its {name} is over {MAX_TENSOR_BYTES:,} bytes")
    return archive.read(name)


def _uses_tanh(data: dict[str, Any]) -> bool:
    settings = data["policy_kwargs"]
    if data["policy_class"].get("__module__") != _STOCK_POLICY:
        raise InputError("its policy is not MaskablePPO's own MlpPolicy")
    if data.get("_last_original_obs") is not None:
        raise InputError("it was trained under VecNormalize, whose statistics it does not hold")
    if unknown := settings.keys() - _ALLOWED_KWARGS:
        raise InputError(f"its policy_kwargs have {', '.join(sorted(unknown))}")
    if "activation_fn" not in settings:
        return True
    if not (found := _ACTIVATION.fullmatch(settings["activation_fn"])):
        raise InputError("its activation_fn is neither Tanh nor ReLU")
    return found[1] == "Tanh"


def _tensors(archive: zipfile.ZipFile) -> Arrays:
    (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
    arrays = {}
    for name, literals in _literals_by_tensor(_member(archive, index)).items():
        file = next(text for text in literals if isinstance(text, str) and text.isdecimal())
        stored, offset, *sizes_and_strides = (n for n in literals if isinstance(n, int))
        shape = sizes_and_strides[: len(sizes_and_strides) // 2]
        array = np.frombuffer(_member(archive, index.replace("data.pkl", f"data/{file}")), "<f4")
        if offset or not stored == array.size == math.prod(shape) or not np.isfinite(array).all():
            raise InputError(f"its {name} is not a plain array of finite float32")
        is_transposed = len(shape) == 2 and sizes_and_strides[-1] != 1
        arrays[name] = array.reshape(shape, order="F" if is_transposed else "C")
    return arrays


def _literals_by_tensor(pickled: bytes) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    literals: list[Any] = []
    for operation, value, _ in pickletools.genops(pickled):
        if value == "_metadata":
            break
        if operation.name == "BINUNICODE" and "." in str(value):
            literals = found[str(value)] = []
        elif operation.name in ("BINUNICODE", "BININT", "BININT1", "BININT2"):
            literals.append(value)
    return found
