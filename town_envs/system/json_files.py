"""Reads the JSON files that we store: records, checkpoints, entries and grids."""

import json
from collections.abc import Collection
from typing import Any, BinaryIO, TypeVar

from town_envs.checks import InputError, shown

Model = TypeVar("Model")


class NewerFormatError(InputError):
    """The file is not damaged, but a later release wrote it in a format that is unknown here."""


def read_json(
    file: BinaryIO, what: str, max_bytes: int, format_key: str, newest: int
) -> dict[str, Any]:
    """Read a JSON object, and check that the version under `format_key` is at most `newest`.

    `what` names the kind of file in error messages, for example "a record".
    """
    if len(content := file.read(max_bytes + 1)) > max_bytes:
        raise InputError(f"too large: {what} may have at most {max_bytes:,} bytes")
    try:
        fields = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"damaged or cut short, and not JSON ({error})") from None
    version = fields.get(format_key) if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"not {what}: its {format_key} is {shown(version)}")
    if version > newest:
        raise NewerFormatError(
            f"format {shown(version)} is newer than this town-envs reads ({newest}): upgrade it"
        )
    return dict(fields)


def validated(model: type[Model], fields: dict[str, Any]) -> Model:
    """Validate `fields` with a pydantic model, and report its errors as one `InputError`."""
    from pydantic import TypeAdapter, ValidationError  # It is slow to import.

    try:
        return TypeAdapter(model).validate_python(fields)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise InputError("; ".join(faults[:5])) from None


def differences(then: Any, now: Any, ignored: Collection[str] = (), key: str = "") -> list[str]:
    """Compare two nested dicts, and return a sentence for each value that has changed.

    Nested keys are written with dots, in the sentences and in `ignored`.
    """
    if key.removesuffix(".") in ignored:
        return []
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            difference
            for name in then | now
            for difference in differences(then.get(name), now.get(name), ignored, f"{key}{name}.")
        ]
    before, after = (each if len(str(each)) < 200 else shown(each) for each in (then, now))
    return [] if then == now else [f"{key.removesuffix('.')} was {before}, and is now {after}"]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the key {shown(key)} is repeated")
        fields[key] = value
    return fields
