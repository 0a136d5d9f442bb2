"""Every setting of every built-in part changes a run, or is refused with the reason.

The settings are found in the dataclasses. Each is changed in its part's plain scene, where it must act or be refused.
If it is refused, the refusal must be true, and the part's further scenes are tried until the setting acts in one.
"""

import copy
import dataclasses
import hashlib
import shlex
from contextlib import closing
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlzoo
from rlzoo import registry, schema
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.config.env_factories import envs_of
from rlzoo.config.needs.check import idle_overrides
from rlzoo.config.overrides import Overrides
from rlzoo.config.run import NAMED_GROUPS, RunConfig, schema_of
from rlzoo.runtime.seeds import seeded_globals

from helpers import turns

SENSES = {
    "vector": spaces.Box(-9, 9, (2,)),
    "twin": spaces.Box(-9, 9, (2,)),
    "image": spaces.Box(0, 255, (6, 6, 3), np.uint8),
    "photo": spaces.Box(0, 255, (6, 6, 3), np.uint8),
    "stack": spaces.Box(0, 255, (2, 40, 40), np.uint8),
    "category": spaces.Discrete(3),
    "mask": spaces.MultiBinary(3),
}


class Noise(gymnasium.Env):
    """Random observations and rewards, so that nothing which a setting acts on is constant."""

    def __init__(self, senses="vector", continuous=False):
        self.observation_space = spaces.Dict({name: copy.copy(SENSES[name]) for name in senses.split("+")})
        self.action_space = spaces.Box(-2, 2, (1,)) if continuous else spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bias = (options or {}).get("bias", 0)
        return self.observe(), {}

    def observe(self):
        random = self.np_random
        obs = {
            "vector": random.uniform(-9, 9, 2).astype(np.float32),
            "image": random.integers(256, size=(6, 6, 3), dtype=np.uint8),
            "stack": random.integers(256, size=(2, 40, 40), dtype=np.uint8),
            "category": random.integers(3),
            "mask": np.int8([1, *random.integers(2, size=2)]),
        }
        obs |= {"twin": -obs["vector"], "photo": 255 - obs["image"]}
        return {name: obs[name] for name in self.observation_space}

    def step(self, action):
        reward = self.np_random.normal(self.bias + np.sum(action), 3)
        return self.observe(), reward, self.np_random.random() < 0.2, False, {"luck": reward}


gymnasium.register("Noise-v0", Noise)

# A scene is overrides on this config and its part's own defaults. `cycles` is the length of the run.
TINY = "num_envs=2 unroll_length=4 total_steps=100 precision=fp32 device=cpu threads=1"
NOISE = "env={name:gym,id:Noise-v0}"
PAYOUTS = "env={name:payouts,luck:1,solvable_from:0.3} num_envs=4 unroll_length=8"
LONG = "cycles=8"
REPLAY = "replay={name:buffered}"
BOX = "env.kwargs.continuous=true"
IMAGE = "env.kwargs.senses=image network.image_layers=[4]"
STACK = "env.kwargs.senses=stack network={image_layers:[4],convs:[[2,8,8]]}"
EVERY_SENSE = "env.kwargs.senses='vector+image+category+mask' network.image_layers=[4]"
DESIGNED = "curriculum={name:dual,generator:design}"
TAUGHT = "curriculum={name:dual,generator:teacher,teacher:{algo:{epochs:1,minibatches:1}}}"
ATARI = "env={name:atari,game:breakout} preprocess.atari={size:[12,12],noop_max:3} num_envs=1 cycles=1"
ATARI += " network={image_layers:[4],convs:[[2,4,4]]}"
FALLING = "{shape:exponential,span:10}"
AUTO_SPAN = "{shape:linear,span:auto}"
ACTOR_CRITIC = [
    "algo={epochs:2,minibatches:1} optimizer.lr=0.3",
    f"{REPLAY} algo={{popart:true,value_clip:0.001,value_clip_schedule:{FALLING}}}",
    f"algo={{value_clip:0.001,value_clip_schedule:{AUTO_SPAN}}}",
]
PPO = [
    f"{ACTOR_CRITIC[0]} algo.clip=1e-3",
    *ACTOR_CRITIC[1:],
    f"algo.clip_schedule={FALLING}",
    f"algo.clip_schedule={AUTO_SPAN}",
]
LEVEL_REPLAY = ["transform:eps_greedy,schedule:fixed,score:alt_advantage_abs", "score:tscl_window"]
BANDIT = "algo={augmentations:[flip,cutout],epochs:1,exploration:10} cycles=24"
BUFFER = "curriculum.buffer={capacity:6,min_fill:0.1,replay_prob:0.7}"

# By part, or else by group: the plain scene, then further scenes that are each laid on it.
SCENES = {
    "algo=a2c": ACTOR_CRITIC,
    "algo=ppo": PPO,
    "algo=mixreg": PPO,
    "algo=ucb_drac": [f"{IMAGE} {PPO[0]} network.small_convs=[[2,3,3]]", *PPO[1:]],
    "algo=vtrace": ["optimizer.lr=0.3", REPLAY, f"{REPLAY} algo.mask=behaviour"],
    "algo=acer": ["optimizer.lr=0.3 algo.trust_region=1e-4", BOX],
    "optimizer": ["", f"optimizer.schedule={FALLING}", f"optimizer.schedule={AUTO_SPAN}"],
    "network": ["network.towers=[4]", f"{EVERY_SENSE} network.core=gru network.core_size=4", BOX],
    "intrinsic=counts": ["intrinsic.table_bits=8", STACK],
    "intrinsic=rnd": ["intrinsic={epochs:1,minibatches:2,share:1}", STACK],
    "preprocess": [EVERY_SENSE],
    "preprocess=atari": [ATARI],
    "preprocess=normalize_obs": ["", IMAGE],
    "preprocess=select": [f"{EVERY_SENSE} preprocess.select.keys=[vector]"],
    "preprocess=select_actions": ["preprocess.select_actions.actions=[0,1]"],
    "replay=none": [""],
    "replay=buffered": [
        f"{LONG} replay.capacity=32",
        "replay={sampling:proportional,insertion:priority,poisson_mean:1,share:1}",
        "replay={sampling:elite,insertion:elite} optimizer.lr=0.3",
    ],
    "curriculum=dual": [
        PAYOUTS,
        f"{TAUGHT} curriculum.antagonist={{}}",
        "curriculum.generator=alp_gmm curriculum.alp_gmm={fit_every:10,most_components:3}",
        *(f"curriculum.buffer={{{settings}}}" for settings in LEVEL_REPLAY),
        "curriculum.editor.parents=easy",
    ],
    "curriculum=level_set": [
        f"{PAYOUTS} curriculum={{count:20,min_fill:0.1,lookahead:4}} cycles=4",
        *(f"curriculum={{{settings}}}" for settings in [*LEVEL_REPLAY, "score:grounded_signed_value_loss"]),
    ],
    "curriculum=sfl": [f"{PAYOUTS} curriculum={{candidates:4,keep:2,unrolls:1,period:2}}"],
    "env": ["cycles=1"],
    "env=gym": [""],
    "env=atari": [ATARI],
    "env=car_controller": ["cycles=1 network={image_layers:[4],small_convs:[[2,3,3]]}"],
    "env=maze": [
        "env={size:7,walls:8} network.image_layers=[4] cycles=1 num_envs=4",
        DESIGNED,
        "curriculum={name:dual,buffer:{capacity:4,replay_prob:1},editor:{}} env.max_episode_steps=4 cycles=2",
    ],
    "env=walker": ["cycles=1 curriculum.name=dual"],
    "env=car_racing": [
        "env={control_points:6,repeat:2} network={image_layers:[4],convs:[[2,8,8]]} cycles=1 unroll_length=2",
        f"{DESIGNED} env.teacher=beta",
        f"{TAUGHT} env.teacher=beta",
    ],
    "backend": [""],
}

# What is added to every scene of a setting, or of the settings in a section, so that a short run shows its effect.
STAGING = {
    "curriculum=dual buffer": f"{BUFFER} {LONG}",
    "curriculum=dual robust": BUFFER,
    "curriculum=dual editor": f"{BUFFER} {LONG} curriculum.editor={{}}",
    "curriculum=dual editor.edits": "env={name:maze,size:7,walls:2,max_episode_steps:8} network.image_layers=[4]",
    "curriculum=dual cloning": "curriculum={antagonist:{},cloning:{every:1}}",
    "curriculum=dual antagonist": "curriculum.antagonist={}",
    "curriculum=dual buffer.schedule": "curriculum.buffer={capacity:60,min_fill:0}",
    "curriculum=level_set window": f"curriculum.count=4 {LONG}",
    **dict.fromkeys((f"algo=ucb_drac {key}" for key in ("credit", "exploration", "window")), BANDIT),
    "algo=vtrace mask": "algo.mask_threshold=1e-9",
    "optimizer=elastic_average inner.schedule": f"optimizer.inner.schedule={FALLING}",
    "optimizer=elastic_average inner.schedule.min_span": f"optimizer.inner.schedule={AUTO_SPAN}",
    "network=actor_critic pad_images": "network.small_convs=[[2,3,2]]",
    "network=actor_critic separate": "network.vector_layers=[4]",
    "network=actor_critic predictor_summary": "intrinsic={name:rnd,epochs:1}",
    "network=actor_critic nonnegative_entropy": f"{BOX} network.log_std=-3",
    "intrinsic=counts keys": EVERY_SENSE,
    "intrinsic=rnd pad_images": "intrinsic.convs=[[2,7,7]]",
    "intrinsic=rnd keys": EVERY_SENSE,
    "preprocess=normalize_obs keys": EVERY_SENSE,
    "preprocess=add_timestep keys": "env.kwargs.senses='vector+twin'",
    "preprocess=transpose_image keys": "env.kwargs.senses='image+photo'",
    "preprocess=atari life_ends_episode": "unroll_length=100",
    "env=atari mode": "env.game=space_invaders unroll_length=40",
    "env=atari info_keys": "env={game:montezuma_revenge,max_frames:12}",
    "env=car_racing shaping": "env.max_frames=4",
    "env=car_racing polar_radii": "env.tracks=[polar]",
    "env=car_racing lap_length": "env.tracks=[Oval]",
}

# Values that cannot be told from a setting's type, by its last name or its whole one.
VALUES = {
    "keys": ["[vector]", "[category]"],
    "critic_keys": ["[category]"],
    "action_mask": ["mask"],
    "convs": ["[[3,3,3]]"],
    "small_convs": ["[[3,3,3]]"],
    "functions": ["[tanh]"],
    "actions": ["[1,2]"],
    "path": ["vector"],
    "more": ["{second:{share:0,poisson_mean:2}}"],
    "algo": ["{entropy_weight:1}"],
    "optimizer": ["{lr:0.1}"],
    "network": ["{towers:[3]}"],
    "game": ["pong"],
    "id": ["CartPole-v1"],
    "kwargs": ["{senses:category}"],
    "reset_options": ["{bias:1}"],
    "wrappers": ["[{_target_:ClipReward,min_reward:5,max_reward:6}]"],
    "info_keys": ["[luck]"],
    "mazes": ["[Labyrinth]"],
    "tracks": ["[Oval]"],
    "terrain": ["Plain"],
    "min_span": ["1000"],
    "betas": ["[0.5,0.5]"],
    "preprocess=transpose_image keys": ["[image]"],
    "env=atari mode": ["1"],
    "env=atari info_keys": ["[rooms]"],
    "env=deep_sea kwargs": ["{size:3}"],
}

# Settings that leave a run's outcome as it was by design, or that a run in one process cannot show.
EXEMPT = {
    "backend=processes": "tests/backends runs these on real processes",
    "backend=ray": "tests/backends/test_ray.py runs these on real nodes",
    "backend=hogwild": "the tests of A3C run these on real processes",
    "backend=inline workers": "it only spreads the work",
    "backend=inline device": "it only moves the work",
    "backend=inline overflow": "timing decides its effect, which tests/backends/test_writer.py checks",
    "backend=inline queue_size": "timing decides its effect, which tests/backends/test_writer.py checks",
    "replay=buffered prefetch_threads": "it only spreads the work",
    "tracker=wandb": "tests/monitoring/trackers runs these on the real client",
    "tracker=mlflow": "tests/monitoring/trackers runs these on the real client",
}

# Inherited settings that a part has no use for. It is enough that they are always refused.
NO_USE = dict.fromkeys(
    [
        *(f"env={name} {key}" for name in ("deep_sea", "car_controller") for key in ("reset_options", "info_keys")),
        "env=car_controller kwargs",
        "network=actor_critic raw_encoder",
        "optimizer=elastic_average inner.max_grad_norm",
    ]
)


class Setting(NamedTuple):
    group: str
    part: str
    path: str  # within the part's settings
    kind: object  # its type

    def __str__(self):
        return f"{self.group}={self.part} {self.path}"

    @property
    def key(self):
        return f"preprocess.{self.part}.{self.path}" if self.group == "preprocess" else f"{self.group}.{self.path}"

    def rows_in(self, table):
        """Return the table's entries for this setting's part, its sections and itself."""
        return [entry for name, entry in table.items() if f"{self}.".startswith((f"{name}.", f"{name} "))]


def alternatives_in(kind):
    """Return the members of a union, without their constraints."""
    if get_origin(kind) is Annotated:
        return alternatives_in(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [member for option in get_args(kind) for member in alternatives_in(option)]
    return [kind]


def fields_of(settings, prefix=""):
    """Yield the path and type of each field, those of its sections too."""
    kinds = get_type_hints(settings)
    for field in dataclasses.fields(settings):
        sections = [kind for kind in alternatives_in(kinds[field.name]) if dataclasses.is_dataclass(kind)]
        default = schema.defaults(settings).get(field.name)
        if field.name == "inner":  # another optimiser's settings
            sections = [schema_of(registry.lookup("optimizer", default["name"]))]
        if sections:
            yield from fields_of(sections[0], f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, kinds[field.name]


SETTINGS = [
    Setting(group, name, path, kind)
    for group in registry.PACKAGES
    for name, part in sorted(registry.parts(group).items())
    if name not in registry.added_parts(group)
    for path, kind in fields_of(schema_of(part))
]


def other_values(kind, present):
    """Yield values of a type, the likeliest to matter first. Those outside a setting's range are passed over later."""
    for option in alternatives_in(kind):
        if option is bool:
            yield not present
        elif get_origin(option) is Literal:
            yield from get_args(option)
        elif option is float:
            yield from [present / 2] if present else []
            yield from (0.5, 1e-3, 1e-9, 1.0, 5.0, 0.0)
        elif option is int:
            yield from (2, 1, 3, 8, 20, 100, 0)
        elif get_origin(option) is tuple:
            yield from ([first, present[1]] for first in other_values(get_args(option)[0], present[0]))
        elif get_origin(option) is list:
            yield from ([item] for item in other_values(get_args(option)[0], None))
    if NoneType in alternatives_in(kind):
        yield None


@cache
def parsed(line):
    return Overrides.parse(shlex.split(line, posix=False))


@cache
def plainest():
    """Return a config without any part's tuning, so that scenes need not be composed from files."""
    values = schema.plain(typed(rlzoo.compose("env=cartpole", *TINY.split())))
    names = {"algo": "a2c", "network": "actor_critic", "optimizer": "sgd", "replay": "none", "backend": "inline"}
    return values | {group: {"name": name} for group, name in names.items()} | {"preprocess": {}, "warmup_steps": 0}


@cache
def configured(*lines):
    """Return the config that lines of overrides give, and the number of cycles to run it for."""
    values = copy.deepcopy(plainest()) | {"cycles": 3}
    for override in (override for line in (NOISE, *lines) for override in parsed(line).values):
        group, value = override.key_or_group, override.value()
        if group in NAMED_GROUPS and value.get("name") not in (None, values[group]["name"]):
            values[group] = {}  # another part, which has none of the last one's settings
        Overrides(values=[override]).apply(values)
    cycles = values.pop("cycles")
    return schema.parse(RunConfig, values), cycles


class Outcome(NamedTuple):
    learnt: bytes  # a digest of the steps played and the weights
    logged: bytes  # and of what the log would get


@cache
def outcome(*lines):
    config, cycles = configured(*lines)
    learnt, logged = hashlib.sha1(), hashlib.sha1()
    with seeded_globals(0), closing(build_trainer(config)) as trainer:
        for turn in turns(trainer, cycles):
            for tensor in (*turn.unroll.tensors().values(), *turn.player.policy.parameters()):
                learnt.update(tensor.detach().numpy().tobytes())
            # The rate is left out, as it would repeat the setting even if no step were taken with it.
            logged.update(repr([turn.metrics | {"lr": None}, turn.unroll.episodes]).encode())
    return Outcome(learnt.digest(), logged.digest())


def refusal(config, line):
    """Return the reason for which overrides would be refused as idle, if they would."""
    idle = idle_overrides(config, parsed(line), lambda: envs_of(config)(1))
    return next(iter(idle.values()), None)


def written(value):
    return str(value).replace(" ", "").replace("None", "null")


@cache
def written_out(scene):
    return configured(*scene)[0].resolved()


def changes_of(setting, scene):
    """Yield overrides that give the setting another value than it has in the scene."""
    present = written_out(scene)
    for name in setting.key.split("."):
        present = (present or {}).get(name)
    listed = VALUES.get(str(setting)) or VALUES.get(setting.path.rpartition(".")[2])
    for value in listed or map(written, other_values(setting.kind, present)):
        if value != written(present):
            yield f"{setting.key}={value}"


def verdict(setting, scene):
    """Return "acts", "refused", or "ignored" if some value was accepted and none changed the run."""
    found = "refused"
    for change in changes_of(setting, scene):
        try:
            changed = outcome(*scene, change)
        except rlzoo.ConfigError:  # out of its range, or refused by the part
            continue
        if reason := refusal(configured(*scene, change)[0], change):
            assert changed.learnt == outcome(*scene).learnt, f"{change} acts, yet: {reason}"
            return "refused"
        if changed != outcome(*scene):
            return "acts"
        found = "ignored"
    return found


def scenes_of(setting):
    part = f"{setting.group}={setting.part}"
    plain, *further = SCENES.get(part) or SCENES[setting.group]
    choice = f"{setting.group}={{name:{setting.part}}}"
    if setting.group == "preprocess":
        choice = f"preprocess.{setting.part}={{}}"
    staging = setting.rows_in(STAGING)
    return [(choice, plain, *staging), *((choice, plain, *staging, more) for more in further)]


@pytest.mark.slow
@pytest.mark.parametrize("setting", [setting for setting in SETTINGS if not setting.rows_in(EXEMPT)], ids=str)
def test_a_setting_acts_or_is_refused_and_acts_somewhere(setting):
    for scene in scenes_of(setting):
        outcome(*scene)  # an error in the scene itself must not pass for a refusal
        found = verdict(setting, scene)
        assert found != "ignored", f"{setting.key} changes nothing in {' '.join(scene)}"
        if found == "acts":
            return
    assert setting.rows_in(NO_USE), f"No scene lets {setting.key} act. Add one to SCENES, or values to VALUES."


ON_A_CIRCUIT = "env.tracks=[Oval]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "combination"),
    [
        *((f"env=car_racing {key}", ON_A_CIRCUIT) for key in ("teacher", "skip", "choose_start", "control_points")),
        ("env=car_racing polar_radii", ON_A_CIRCUIT),
        ("env=car_racing lap_length", "env.tracks=[polar]"),
        ("env=car_racing skip", DESIGNED),
        ("env=car_racing grass_above", "env.goal_bins=4"),
        ("env=walker roughness", "env.terrain=Plain"),
        ("env=maze walls", "env.mazes=[Labyrinth]"),
        ("curriculum=dual lookahead", TAUGHT),
        ("curriculum=dual buffer.score", "curriculum={antagonist:{},buffer:{scored_by:regret,capacity:6}}"),
        ("curriculum=level_set temperature", "curriculum.transform=max"),
        ("curriculum=level_set staleness", "curriculum.score=random"),
        ("curriculum=level_set staleness_temperature", "curriculum.staleness=0"),
        ("replay=buffered p", "replay={sampling:elite,distance:cosine}"),
        ("replay=buffered strategy", "replay={sampling:elite,oversampling:1}"),
        ("intrinsic=counts weight", "intrinsic.own_value=false"),
        ("network=actor_critic towers", "network.residual_towers=true"),
        ("network=actor_critic pixel_scale", f"{IMAGE} preprocess.normalize_obs={{}}"),
        ("algo=ppo clip_value", "algo.value_clip=0.1"),
        ("optimizer=sgd schedule.rate", "optimizer.schedule.shape=linear"),
        ("preprocess=atari size", "preprocess.atari.ram=true"),
        ("network=actor_critic log_std", f"{BOX} network.continuous=beta"),
    ],
)
def test_a_setting_that_another_one_switches_off_is_not_ignored(name, combination):
    setting = next(setting for setting in SETTINGS if str(setting) == name)
    scene = (*scenes_of(setting)[0][:2], combination)
    outcome(*scene)
    assert verdict(setting, scene) != "ignored"


def test_each_row_of_the_tables_names_a_setting():
    for name in [*STAGING, *EXEMPT, *NO_USE]:
        assert any(setting.rows_in({name: None}) for setting in SETTINGS), name


def test_a_default_may_be_restated_and_files_may_hold_idle_settings():
    config = typed(rlzoo.compose("algo=ppo", "env=cartpole", "network=base"))
    assert (config.network["core"], config.network["core_size"]) == ("none", 64)
    assert refusal(config, "algo.popart_decay=0.99999 seed=1") is None
    assert "needs network.core" in refusal(config, "network.core_size=64")


def test_the_command_line_refuses_an_idle_override_with_its_reason():
    with pytest.raises(rlzoo.ConfigError, match=r"env\.teacher has no effect here: it needs Bézier tracks"):
        rlzoo.compose("algo=dr", "env=car_racing", "env.tracks=[Oval]", "env.teacher=beta")


@pytest.mark.parametrize(
    "overrides",
    [
        "env=pendulum network.continuous=beta preprocess=[rescale_action]",
        "env=pendulum network.continuous=beta preprocess.rescale_action={}",
        "env=cartpole preprocess.shape_reward.functions=[{name:tanh,scale:2}]",
        "env=cartpole intrinsic=counts intrinsic.functions=[{name:affine,high:2}]",
        "env=maze network.convs=[[4,9,1]]",
    ],
)
def test_what_the_walk_cannot_reach_is_refused_too(overrides):
    with pytest.raises(rlzoo.ConfigError, match="has no effect here"):
        rlzoo.compose(*overrides.split())


def test_a_sweep_takes_a_setting_that_acts_in_some_job(command):
    sweep = ["-m", "env=cartpole", "num_envs=2", "unroll_length=4", "total_steps=1", "network.core_size=4"]
    assert command(*sweep, "network.core=none,gru")[0] == 0
    assert "network.core_size has no effect" in command(*sweep, "seed=1,2")[2]
