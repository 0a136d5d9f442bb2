import re
import sys
from pathlib import Path

import gymnasium
import pytest
import yaml
from gymnasium.envs.classic_control import CartPoleEnv
from omegaconf import OmegaConf

import rlzoo
from rlzoo.config.foreign_names import FOREIGN_NAMES
from rlzoo.envs.gym_ids import PACKAGES, find_spec

from helpers import ROOT, python

PPO = "algo=ppo env=cartpole"

gymnasium.register("hints/Pole-v3", CartPoleEnv, max_episode_steps=4)
gymnasium.register("UnversionedPole", CartPoleEnv, max_episode_steps=3)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (f"{PPO} learning_rate=1e-3", "Unknown key 'learning_rate'. Did you mean 'optimizer.lr'?"),
        (f"{PPO} algo.learning-rate=1e-3", "Did you mean 'optimizer.lr'?"),
        (f"{PPO} algo.lr=1e-3", "Did you mean 'optimizer.lr'?"),
        (f"{PPO} env.num_envs=3", "Did you mean 'num_envs'?"),
        (f"{PPO} network.epsilon=1", "Did you mean 'preprocess.normalize_obs.epsilon'"),
        (f"{PPO} clip=0.1", "Did you mean 'algo.clip'?"),
        (f"{PPO} every_steps=5", "'log.every_steps' or 'checkpoint.every_steps' or 'test.every_steps'"),
        (f"{PPO} policy_kwargs.net_arch=[8]", "Did you mean 'network.towers'?"),
        (f"{PPO} vf_coef=0.5", "double"),
        ("algo=vtrace env=cartpole algo.clip=0.1", "The algo 'vtrace' has no clip, which is a setting of mixreg, ppo"),
        ("algo=vtrace env=cartpole clip_range=0.1", "Did you mean 'algo.clip'? The algo 'vtrace' has no clip"),
        (f"{PPO} preprocess.frame_stack=4", "as in preprocess.frame_stack.frames=4"),
        (f"{PPO} preprocess.normalize_obs=false", "'~preprocess.normalize_obs'"),
        (f"{PPO} optimizer.schedule=linear", "as in optimizer.schedule.shape=linear"),
        ("env.id=Acrobot-v1", "use env=Acrobot-v1"),
        ("env.id=ALE/Pong-v5", "use env=pong env.sticky_actions=0.25"),
        ("env=ALE/MsPacman-v5", "use env=ms_pacman env.sticky_actions=0.25."),
        ("env=PongNoFrameskip-v4", "use env=pong."),
        ("env=gym env.id=PongDeterministic-v4", "use env=pong"),
        ("env=hopper", "Did you mean 'Hopper-v5'?"),
        ("env=Hopper-v3", "newest version is Hopper-v5"),
        ("env=Homemade-v0", "env=MODULE:Homemade-v0"),
    ],
    ids=lambda text: text.split()[-1],
)
def test_a_mistake_is_pointed_to_what_was_meant(words, hint):
    with pytest.raises(rlzoo.ConfigError, match=re.escape(hint)):
        rlzoo.compose(*words.split())


def test_a_saved_run_gets_the_same_hints(small_run):
    with pytest.raises(rlzoo.ConfigError, match="Did you mean 'total_steps'"):
        rlzoo.train("resume=small", "total_timesteps=512")


@pytest.mark.parametrize(
    ("flag", "hint"), [("--learning-rate", "optimizer.lr=VALUE"), ("--config-name", "after --config,")]
)
def test_a_flag_of_another_librarys_script_is_pointed_to_what_does_its_work(command, capsys, flag, hint):
    with pytest.raises(SystemExit):
        command(flag, "1")
    assert hint in capsys.readouterr().err


def test_every_foreign_name_points_to_a_key_that_exists():
    configs = [
        rlzoo.compose("algo=ppo", "env=Pendulum-v1", "replay=uniform", "preprocess=[normalize,frame_stack]"),
        rlzoo.compose("env=pong"),
    ]
    missing = object()
    for name, (key, _) in FOREIGN_NAMES.items():
        assert any(OmegaConf.select(config, key, default=missing) is not missing for config in configs), name


def test_foreign_names_agree_with_the_manual():
    manual = (ROOT / "docs/stable_baselines3.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `'?~?([\w.]+)[='].*?` \|", manual, re.MULTILINE)
    shared = [(name, key) for name, key in rows if name in FOREIGN_NAMES]
    assert len(shared) > 20
    assert [name for name, key in shared if not key.startswith(FOREIGN_NAMES[name].key)] == []


@pytest.mark.parametrize(
    "env_id",
    ["Pendulum-v1", "hints/Pole-v3", "UnversionedPole", "toy_envs:Counter-v0", "gymnasium.envs.box2d:LunarLander"],
)
def test_an_id_is_short_for_the_gym_option(env_id):
    assert rlzoo.compose("algo=ppo", f"env={env_id}") == rlzoo.compose("algo=ppo", "env=gym", f"env.id={env_id}")


def test_an_option_comes_before_an_id_of_its_name():
    Path("mine/env").mkdir(parents=True)
    Path("mine/env/Acrobot-v1.yaml").write_text("name: gym\nid: Acrobot-v1\nmax_episode_steps: 7")
    assert rlzoo.compose("env=Acrobot-v1", config_dirs=["mine"]).env.max_episode_steps == 7


def test_an_own_id_is_not_taken_for_the_atari_game_of_its_name(monkeypatch):
    find_spec("ALE/Tennis-v5")  # so that ALE does not register its own Tennis-v0 later
    own_spec = gymnasium.envs.registration.EnvSpec("Tennis-v0", CartPoleEnv)
    monkeypatch.setitem(gymnasium.registry, "Tennis-v0", own_spec)
    assert rlzoo.compose("env=Tennis-v0").env.id == "Tennis-v0"


def test_ids_can_be_swept_over_and_evaluated_on(command):
    words = ["algo=a2c", "backend=inline", "num_envs=2", "total_steps=1", "run_dir=sweep"]
    assert command("-m", "env=hints/Pole-v3,gymnasium.envs:CartPole-v1", *words)[0] == 0
    ids = [yaml.safe_load(Path(f"sweep/{job}/config.yaml").read_text())["env"]["id"] for job in (0, 1)]
    assert ids == ["hints/Pole-v3", "gymnasium.envs:CartPole-v1"]
    assert "of mean length 3" in command("evaluate", "sweep/0", "env=UnversionedPole", "episodes=2")[1]


def test_raw_atari_frames_come_with_a_pointer_to_the_game(caplog):
    assert rlzoo.compose("env=gym", "env.id=FreewayNoFrameskip-v4").env.name == "gym"
    assert "Use env=freeway " in caplog.text


@pytest.mark.parametrize(
    ("module", "env_id", "advice"),
    [
        ("gymnasium_robotics", "FetchReach-v4", "pip install 'gymnasium-robotics'"),
        ("mujoco", "Hopper-v5", 'pip install "gymnasium[mujoco]"'),
        ("Box2D", "LunarLander-v3", "pip install -e '.[box2d]'"),
    ],
)
def test_a_missing_package_is_named(monkeypatch, module, env_id, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(rlzoo.ConfigError, match=re.escape(advice)):
        rlzoo.compose(f"env={env_id}")


@pytest.mark.slow
@pytest.mark.parametrize(("module", "env_id"), [("minigrid", "BabyAI-GoToObj-v0"), ("highway_env", "highway-v0")])
def test_a_well_known_package_is_imported_for_any_of_its_ids(module, env_id):
    pytest.importorskip(module)
    script = f"""
import sys
from rlzoo.envs.gym_ids import find_spec
assert {module!r} not in sys.modules
print(find_spec({env_id!r}).entry_point.__module__)
"""
    assert python("-c", script).splitlines()[-1].startswith(module)
    (package,) = (package for package in PACKAGES if package.module == module)
    ids = [spec.id for spec in gymnasium.registry.values() if str(spec.entry_point).startswith(module)]
    assert ids
    assert [name for name in ids if not re.match(package.ids, name)] == []
