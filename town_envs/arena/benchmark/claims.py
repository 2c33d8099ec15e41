"""Compares what an entry claims about its agent with what the agent itself reports."""

import json
from typing import Any

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import is_built_in
from town_envs.arena.benchmark.entries import Entry, MultiplayerEntry
from town_envs.arena.benchmark.replaying import Check
from town_envs.arena.benchmark.suites import (
    own_history,
    trained_on_its_variants,
    trained_with_panel,
)
from town_envs.checks import shown

_WEIGHTS = "weights_sha256"


def built_in_agent(entry: Entry) -> BatchedAgent | None:
    """Return the built-in agent that the entry names, or None if it names no built-in agent."""
    if not is_built_in(entry.agent) or "@" in entry.agent:
        return None
    try:
        agent = make_agent(entry.agent, sample=entry.settings.get("sample") is True)
        agent.check(entry.suite.ruleset)
    except ValueError:
        return None
    return agent


def same_name(entry: Entry, agent: BatchedAgent) -> Check:
    """Check that the agent matches the entry's name, if either name is a built-in name.

    Other names are not compared, because they may be paths on the disk of the entry's author.
    """
    claimed, own = (name.partition("@")[0] for name in (entry.agent, agent.name))
    if is_built_in(claimed) and "@" not in entry.agent:
        named, ruleset = built_in_agent(entry), entry.suite.ruleset
        holds = named is not None and named.identity(ruleset) == agent.identity(ruleset)
    elif is_built_in(claimed) or (is_built_in(own) and _WEIGHTS not in entry.settings):
        holds = claimed == own
    else:
        return Check(True, f"the name {shown(entry.agent)} claims no built-in agent")
    return Check(holds, f"{agent.name} is {'not ' * (not holds)}the entry's {shown(entry.agent)}")


def same_settings(entry: Entry, agent: BatchedAgent) -> Check:
    settings, game = agent.settings(entry.suite.ruleset), entry.suite.ruleset.game
    claimed: dict[str, Any] = dict(entry.settings)
    if agent.evaluator is not None and _WEIGHTS in settings:
        # An entry made from a model in memory has no checksum of a file. It has the checksum of the
        # model's weights, or no checksum at all.
        live = agent.evaluator.live_checksum(game)
        if claimed.get(_WEIGHTS, live) == live:
            claimed[_WEIGHTS] = settings[_WEIGHTS]
    for key in {**claimed, **settings}:
        if settings.get(key) != claimed.get(key):
            ours, theirs = (json.dumps(each.get(key)) for each in (settings, claimed))
            return Check(False, f"{shown(key)} is {theirs} in the entry and {ours} in {agent.name}")
    return Check(True, f"{agent.name} has the entry's settings")


def contradictions(entry: Entry, agent: BatchedAgent | None) -> list[Check]:
    """Return a failed check for each claim that the entry itself or the agent disproves."""
    ruleset, findings = entry.suite.ruleset, []
    if (
        is_built_in(entry.agent.strip())
        and "@" not in entry.agent
        and built_in_agent(entry) is None
    ):
        findings.append(f"there is no built-in agent {shown(entry.agent)}")
    if entry.forced_moves and "retries" not in entry.settings:
        findings.append(
            f"forced_moves is {shown(entry.forced_moves)}, but the agent is not a language model"
        )
    if agent is not None and (history := own_history(agent, ruleset)) not in (None, entry.history):
        findings.append(f"history is {entry.history}, but {agent.name} was trained with {history}")
    if agent is not None and trained_on_its_variants(agent, entry.suite):
        findings.append(f"{agent.name} was trained on this benchmark's variants")
    if isinstance(entry, MultiplayerEntry):
        panel = [make_agent(name).settings(ruleset) for name in entry.suite.panel]
        if entry.against_settings != panel:
            findings.append("against_settings are not those of the panel")
        known = trained_with_panel(entry.agent, entry.settings, None, ruleset)
        learnt = agent and trained_with_panel(agent.name, {}, agent.trained_with, ruleset)
        # An honest entry from a model in memory or from an older ONNX file may say "unstated", even
        # though the checkpoint records the answer.
        declared, is_ours = entry.trained_against_panel, built_in_agent(entry) is not None
        if (known or learnt) and (declared == "no" or (declared == "unstated" and is_ours)):
            findings.append(
                f"trained_against_panel is {declared!r}, but the agent did train with the panel, "
                "or with an agent that is based on the panel"
            )
    return [Check(False, finding) for finding in findings]
