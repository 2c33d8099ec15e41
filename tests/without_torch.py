"""A pytest plugin for `make compat`: where a test needs the `train` extra, it is skipped."""

import re

import pytest

_TRAIN_EXTRA = "filelock|safetensors|sb3_contrib|stable_baselines3|tensorboard|torch"
_MISSING = re.compile(rf"No module named '({_TRAIN_EXTRA})'|with the \[train\] extra")


def _skip_if_torch_was_missed(report):
    if report.failed and any(map(_MISSING.search, _error_lines(report))):
        report.outcome = "skipped"
        report.longrepr = (report.fspath, 0, "needs the train extra")
    return report


def _error_lines(report):
    return [line for line in report.longreprtext.splitlines() if line.startswith("E ")]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skip_if_torch_was_missed((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skip_if_torch_was_missed((yield))
