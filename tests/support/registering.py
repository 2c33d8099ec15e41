"""Fixtures that forget whatever a test has registered."""

import importlib
import sys

import pytest

from tests.support.paths import ROOT
from town_envs.agents import plugins
from town_training.configs import algorithms
from town_training.policies import kinds


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kinds, "_classes", kinds._classes.copy())
    monkeypatch.setattr(algorithms, "_registered", {})
    known = plugins.OWN_KINDS.copy()
    yield
    plugins.OWN_KINDS.clear()
    plugins.OWN_KINDS.update(known)


@pytest.fixture
def example(monkeypatch):
    """Imports a file of examples/algorithms afresh, so that it registers again."""

    def imported(name):
        monkeypatch.delitem(sys.modules, name, raising=False)
        return importlib.import_module(name)

    monkeypatch.syspath_prepend(ROOT / "examples" / "algorithms")
    return imported
