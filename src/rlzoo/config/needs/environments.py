"""What the settings of environments and of their preprocessing need."""

from collections.abc import Iterator
from typing import Any

from rlzoo.config.needs.need import Need, built_in_settings, under
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.racing.config import RacingConfig
from rlzoo.envs.racing.family import POLAR
from rlzoo.envs.walker.family import WalkerConfig
from rlzoo.transforms.functions import RewardFunction, ShapeReward

DESIGNER = "a curriculum that designs levels, such as paired"


def environment_needs(config: RunConfig) -> Iterator[Need]:
    env = built_in_settings(config, "env")
    if config.env["name"] in ("deep_sea", "car_controller"):
        yield Need("env.reset_options", "an environment that takes options", met=False)
        yield Need("env.info_keys", "an environment that reports figures in its info", met=False)
    if isinstance(env, MazeConfig):
        yield Need("env.size env.walls env.variable_walls", "random mazes: env.mazes=[]", met=not env.mazes)
        yield Need("env.goal_first env.goal_noise", DESIGNER, met=_may_design(config))
        yield Need("env.edits", "a curriculum that edits levels, such as accel", met=_may_edit(config))
    if isinstance(env, WalkerConfig):
        ranges = "env.roughness env.pit_gap env.stump_height env.stair_height env.stair_count"
        yield Need(ranges, "env.terrain=null, as a named terrain has its own", met=not env.terrain)
    if isinstance(env, RacingConfig):
        yield from under("env", _racing_needs(env, config))
    for key, (part, entry) in choose_entries(config.preprocess).items():
        if part is ShapeReward:
            yield from under(f"preprocess.{key}", [reward_function_need(entry.functions)])
        if part is AtariFrames:
            screen = Need("size grayscale max_pool number_frames", "the screen: ram=false", met=not entry.ram)
            yield from under(f"preprocess.{key}", [screen])


def reward_function_need(functions: list[RewardFunction]) -> Need:
    def uses_all(function: RewardFunction) -> bool:
        has_bounds = (function.low, function.high) != (-1, 1)
        has_line = (function.scale, function.shift) != (1, 0)
        return (function.name == "clip" or not has_bounds) and (function.name == "affine" or not has_line)

    return Need(
        "functions", "low and high to go with clip, and scale and shift with affine", met=all(map(uses_all, functions))
    )


def _racing_needs(env: RacingConfig, config: RunConfig) -> Iterator[Need]:
    yield Need("control_points teacher snap skip choose_start", "Bézier tracks: env.tracks=[]", met=not env.tracks)
    yield Need("teacher snap choose_start", DESIGNER, met=_may_design(config))
    yield Need("skip", "a curriculum with a teacher, such as paired", met=_may_design(config, ("teacher",)))

    # A run on Bézier tracks is tested on both of the other kinds.
    has_tests = not env.tracks or config.test.levels or config.test.env
    yield Need("polar_radii", "polar among env.tracks", met=has_tests or POLAR in env.tracks)
    yield Need("lap_length", "a circuit among env.tracks", met=has_tests or set(env.tracks) - {POLAR})

    yield Need("shaping grass_above", "env.goal_bins=null, as a race to a goal is not shaped", met=not env.goal_bins)
    yield Need("grass_above", "env.shaping=true", met=env.shaping)


def _may_design(config: RunConfig, generators: tuple[str, ...] = ("design", "teacher", "alp_gmm")) -> bool:
    """Return whether the curriculum has one of these generators. An added curriculum may do anything."""
    curriculum: Any = built_in_settings(config, "curriculum")
    return curriculum is None or getattr(curriculum, "generator", None) in generators


def _may_edit(config: RunConfig) -> bool:
    curriculum: Any = built_in_settings(config, "curriculum")
    return curriculum is None or getattr(curriculum, "editor", None) is not None
