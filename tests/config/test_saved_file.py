import sys
from pathlib import Path

import pytest
import torch
import yaml

import rlzoo
from rlzoo.config.composition import reopen, typed
from rlzoo.runs import checkpoints

from helpers import ROOT, assert_equal, contents, episodes, saved, weights

RELEASED = ROOT / "tests/data/format_2"


@pytest.fixture
def text(command):
    return command("--cfg", "job", "algo=ppo", "env=Pendulum-v1", "backend=inline")[1]


def compose_from(text, *overrides):
    Path("mine.yaml").write_bytes(text.encode())
    return typed(rlzoo.compose(*overrides, config="mine.yaml"))


def test_a_rerun_repeats_a_run_bit_for_bit_in_a_new_folder(command, small_run):
    rlzoo.train("resume=small")
    before = contents("small")
    assert command("--config", "small/config.yaml")[0] == 0
    (again,) = Path("runs").iterdir()
    assert_equal(weights(again), weights("small"))
    assert episodes(again) == episodes("small")
    assert contents("small") == before


def test_a_sweep_starts_each_job_from_the_file(command, small_run):
    words = ["-m", "--config", "small", "run_dir=sweep", "resume=auto"]
    assert command(*words, "seed=1")[0] == 0
    assert command(*words, "seed=0,1")[0] == 0
    assert [saved(f"sweep/{job}")["config"]["seed"] for job in (0, 1)] == [1, 0]
    assert_equal(weights("sweep/1"), weights("small"))


def test_the_saved_place_is_never_used(text):
    config = compose_from(text.replace("run_dir: null", "run_dir: old").replace("resume: null", "resume: old"))
    assert (config.run_dir, config.resume) == (None, None)


@pytest.mark.parametrize("name", ["ucb_drac_64_pixels", "accel_maze", "vtrace_elite", "a3c", "acktr"])
def test_a_released_file_means_what_its_checkpoint_does(name):
    # Its environment may be registered only by the tests of old checkpoints.
    overrides = ["env=CartPole-v1"] if name == "ucb_drac_64_pixels" else []
    from_file = typed(rlzoo.compose(*overrides, config=RELEASED / name))
    from_checkpoint = reopen(saved(RELEASED / name)["config"], [*overrides, "run_dir=null"])
    assert from_file == from_checkpoint
    assert from_file.network["pad_images"] is False


def test_an_edited_file_is_read_as_editors_save_it(text):
    edited = text.replace("kwargs: {}", "kwargs: {g: 1e1}").replace("method: ppo", "method: 2026-01-01")
    config = compose_from("\ufeff" + edited.replace("\n", "\r\n"), "seed=4")
    assert (config.env["kwargs"], config.method, config.seed) == ({"g": 10.0}, "2026-01-01", 4)
    assert config.algo == typed(rlzoo.compose("algo=ppo", "env=Pendulum-v1")).algo


@pytest.mark.parametrize("method", ["${oc.env:HOME}", "${", r"\${seed}"])
def test_interpolations_stay_text(command, text, method):
    config = compose_from(text.replace("method: ppo", f"method: '{method}'"), "run_dir=seed_${seed}")
    assert (config.method, config.run_dir) == (method, "seed_0")
    assert yaml.safe_load(command("--config", "mine.yaml", "--cfg")[1])["method"] == method


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 0", "seed: 0\nlearning_rate: 1", "Did you mean 'optimizer.lr'"),
        ("  gamma: 0.9", "  gama: 0.9", "Did you mean 'algo.gamma'"),
        ("seed: 0", "seed: 0\nseed: 1", "seed is given twice at line 2"),
        ("seed: 0", "", "seed needs a value"),
        ("seed: 0", "seed: [", "malformed"),
        ("seed: 0", "seed: !!python/object/apply:int ['0']", "tags are not read"),
        ("seed: 0\n", "seed: &zero 0\nother: *zero\n", "aliases"),
        ("\nreplay:", "\nreplays:", "no section of settings for replay"),
        ("name: inline", "name: ray\n  address: 127.0.0.1:6379", "would join the cluster"),
    ],
)
def test_a_bad_edit_is_refused(text, old, new, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        compose_from(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("override", "message"),
    [("resume=old", "starts a new run"), ("algo=a2c", "another method"), ("network.core_size=3", "no effect")],
)
def test_an_override_that_cannot_act_on_the_file_is_refused(text, override, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        compose_from(text, override)


@pytest.mark.parametrize(
    ("tracker", "key", "place"), [("mlflow", "uri", "sqlite:///theirs.db"), ("wandb", "entity", "them")]
)
def test_results_go_to_a_saved_destination_only_with_the_users_consent(text, tracker, key, place):
    edited = text.replace("tracker:\n  name: none", f"tracker:\n  name: {tracker}\n  {key}: {place}")
    for overrides in ([], [f"tracker={tracker}"]):
        with pytest.raises(rlzoo.ConfigError, match=f"Name tracker.{key} yourself"):
            compose_from(edited, *overrides)
    for consent in ("trust=true", f"tracker.{key}={place}"):
        assert compose_from(edited, consent).tracker[key].endswith(Path(place).name)
    assert compose_from(edited, "tracker=none").tracker == {"name": "none"}


def test_a_resumed_run_needs_consent_for_its_destination_too(small_run):
    file = checkpoints.find("small")
    state = torch.load(file)
    state["config"]["tracker"] = {"name": "mlflow", "uri": "sqlite:///theirs.db"}
    torch.save(state, file)
    with pytest.raises(rlzoo.ConfigError, match="would send its results"):
        rlzoo.compose("resume=small")


def test_the_file_imports_a_module_only_with_the_users_trust(command, text, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    Path("strangers.py").write_text("from gymnasium.envs.classic_control import PendulumEnv")
    edited = text.replace("Pendulum-v1", "strangers:PendulumEnv").replace("trust: false", "trust: true")
    Path("mine.yaml").write_text(edited)
    words = ["--config", "mine.yaml", "network.log_std=-1"]  # for which the environment is made
    assert "trust=true" in command(*words, "--cfg")[2]
    assert "strangers" not in sys.modules
    assert command(*words, "trust=true", "--cfg")[0] == 0
    del sys.modules["strangers"]
