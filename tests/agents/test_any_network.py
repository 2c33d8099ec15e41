"""Networks from any framework: as functions, as ONNX files, and inside the search."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import log_softmax

import town_envs
from tests.support.commands import town
from tests.support.short_runs import short_run
from tests.support.singles import advanced, started
from town_envs.agents import make_agent


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


WEIGHTS = np.random.default_rng(0).normal(0, 0.1, (555, 155)).astype(np.float32)


def linear(observations, action_masks):
    out = observations.astype(np.float64) @ WEIGHTS
    return out[:, :-1], np.tanh(out[:, -1])


def write_onnx(path, rows="n", first="observations", domain="", kind=TensorProto.FLOAT, **saving):
    """As another framework would: no masks, no values and no metadata."""
    graph = helper.make_graph(
        [
            helper.make_node("Cast", [first], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("MatMul", ["floats", "weights"], ["logits"], domain=domain),
        ],
        "net",
        [helper.make_tensor_value_info(first, kind, [rows, 555])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [rows, 154])],
        [numpy_helper.from_array(WEIGHTS[:, :-1], "weights")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path, **saving)
    return path


def test_a_file_from_any_framework_plays_as_its_network_does_and_needs_no_torch():
    expected = town_envs.evaluate(make_agent("expert:0", network=linear), "town66", games=20)
    program = (
        "import sys, town_envs; print(town_envs.evaluate('net.onnx', games=20).per_deal, "
        "'torch' in sys.modules)"
    )
    write_onnx("net.onnx")
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == f"{expected.per_deal} False"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rows": 1}, "any number of rows"),
        ({"first": "x"}, "must have the inputs observations"),
        ({"domain": "com.microsoft"}, "not a standard operator"),
        ({"save_as_external_data": True, "location": "weights.bin"}, "external_data=False"),
        ({"kind": TensorProto.INT8}, "takes observations as int8"),
        ({"kind": TensorProto.BOOL}, "takes observations as bool"),
    ],
)
def test_a_file_that_cannot_be_an_agent_is_told_why(changes, message):
    status, _, err = town("eval", write_onnx("net.onnx", **changes))
    assert status == 2 and message in err


@pytest.mark.parametrize("kind", [TensorProto.UINT8, TensorProto.INT32, TensorProto.INT64])
def test_a_file_with_integer_inputs_is_given_levels_from_0_to_255(kind):
    games = town_envs.batch("town66", 8, seed=0, dtype=np.uint8)
    step, agent = games.reset(), make_agent(write_onnx("net.onnx", kind=kind))
    logits = np.where(step.action_mask, step.observation @ WEIGHTS[:, :-1], -np.inf)
    log_probs = agent.policy_and_value(games.states, np.arange(8))[0]
    assert np.allclose(log_probs, log_softmax(logits, axis=1), atol=0.01)


def test_a_file_is_refused_if_damaged_or_for_another_game_or_for_search_without_values(tmp_path):
    write_onnx("net.onnx")
    assert "takes 555 numbers" in town("eval net.onnx --game town66_solo").err
    assert "does not output values" in town("eval expert@net.onnx").err
    for size in 0, 1000:
        (tmp_path / "cut.onnx").write_bytes((tmp_path / "net.onnx").read_bytes()[:size])
        assert town("eval cut.onnx")[:2] == (2, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "kind"),
    [
        ("town66", "mlp"),
        *((game, "equivariant") for game in ("town66", "town66_solo", "town_builders")),
    ],
)
def test_an_export_plays_searches_and_is_verified_like_its_checkpoint(game, kind, tmp_path):
    run = short_run("run", game, f"policy={{kind: {kind}}}", "policy.net_arch=[64, 64]")
    assert town("export run net.onnx").status == 0
    assert b"site-packages" not in (tmp_path / "net.onnx").read_bytes()
    ours, exported = (town_envs.evaluate(each, games=30) for each in (run, "net.onnx"))
    assert ours.options == exported.options and abs(ours.mean - exported.mean) < 0.5
    assert town("eval expert:4@net.onnx --games 3").status == 0
    if game == "town66_solo":
        assert town("benchmark net.onnx --deals 20 --entry entry.json --workers 2").status == 0
        assert town("verify entry.json --agent net.onnx --deals 20 --seed 0").status == 0


@pytest.mark.parametrize(
    ("player", "message"), [("ppo", "the game's rules"), ("expert", "not a network alone")]
)
def test_what_would_not_work_is_not_exported(player, message, tmp_path):
    status, _, err = town("export", player, "net.onnx")
    assert status == 2 and message in err and not (tmp_path / "net.onnx").exists()


def test_a_search_gathers_many_games_into_each_call_and_decides_each_as_if_alone():
    sizes = []

    def counted(observations, action_masks):
        sizes.append(len(observations))
        return linear(observations, action_masks)

    games, rows = town_envs.batch("town66", 48, seed=0), np.arange(48)
    games.reset()
    agent, keys = make_agent("expert:24", network=counted), rows.astype(np.uint64)
    together = agent.action_scores(games.states, rows, keys)
    assert np.mean(sizes) > 32
    alone = [agent.action_scores(games.states, rows[[row]], keys[[row]])[0] for row in range(6)]
    assert np.array_equal(together[:6], alone)
    assert (together.argmax(1) != agent.prior.step(games.states, rows, keys)).any()


def test_a_search_with_a_function_never_peeks():
    env = advanced(started("town66", 3), 6)
    choices = [
        make_agent("expert:16", 0, network=linear).preferences(env.resampled(n)) for n in range(4)
    ]
    assert choices == [choices[0]] * 4


@pytest.mark.slow
def test_search_lifts_a_network_that_knows_nothing():
    def blank(observations, action_masks):
        return np.zeros(action_masks.shape), np.zeros(len(observations))

    alone, searched = (
        town_envs.benchmark(make_agent(name, network=blank), deals=60, quiet=True)
        for name in ("expert:0", "expert:48")
    )
    assert searched.ci95[0] > alone.ci95[1]


@pytest.mark.parametrize(
    ("name", "network", "message"),
    [
        ("greedy", linear, "network can be used with expert"),
        ("expert", "net", "must be a function"),
        ("expert", lambda seen, masks: masks, "must return logits and values"),
        ("expert", lambda seen, masks: (seen, seen[:, 0]), r"logits of shape \(1, 154\)"),
        ("expert", lambda seen, masks: (masks * np.nan, seen[:, 0]), "not numbers"),
    ],
)
def test_a_faulty_network_is_told_so(name, network, message):
    with pytest.raises(ValueError, match=message):
        make_agent(name, network=network).act(started("town66"))
