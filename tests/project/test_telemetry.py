"""Telemetry is off before a library that sends it is imported.

A stand-in takes each library's place and stops the process, so nothing can make a connection.
"""

import os
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

TOWN = "-c", "from town_training.cli import main; main()"
ORT = "ORT_DISABLE_TELEMETRY"


def value_on_import(folder, library, variable, arguments, users_value=None):
    """The variable's value at the moment when a new process imports the library."""
    (folder / f"{library}.py").write_text(
        f"import os; print(os.environ.get({variable!r}), flush=True); os._exit(0)"
    )
    environment = {key: value for key, value in os.environ.items() if key != variable}
    environment["PYTHONPATH"] = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
    if users_value is not None:
        environment[variable] = users_value
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=environment, cwd=folder, text=True).strip()


@pytest.mark.parametrize(
    "arguments",
    [
        ("-c", "import town_envs; town_envs.evaluate('net.onnx', 'town66')"),
        (*TOWN, "export", ROOT / "benchmarks/networks/town66_solo/mlp", "new.onnx"),
    ],
    ids=["player", "export"],
)
def test_onnxruntime_finds_its_telemetry_turned_off(tmp_path, arguments):
    (tmp_path / "net.onnx").touch()
    assert value_on_import(tmp_path, "onnxruntime", ORT, arguments) == "1"


def test_a_users_own_choice_is_kept(tmp_path):
    arguments = "-c", "import town_envs, onnxruntime"
    assert value_on_import(tmp_path, "onnxruntime", ORT, arguments, users_value="0") == "0"


def test_the_transformers_example_turns_off_the_hubs_telemetry(tmp_path):
    arguments = [ROOT / "examples/libraries/with_transformers.py"]
    assert value_on_import(tmp_path, "transformers", "HF_HUB_DISABLE_TELEMETRY", arguments) == "1"
