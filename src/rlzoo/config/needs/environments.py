"""What the settings of environments and of their preprocessing need."""

from collections.abc import Iterator
from typing import Any

from rlzoo.config.needs.need import Need, built_in, under
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.racing.config import RacingConfig
from rlzoo.envs.racing.family import POLAR
from rlzoo.envs.walker.family import WalkerConfig
from rlzoo.transforms.functions import RewardFunction, ShapeReward

DESIGNER = "a curriculum that designs levels, such as paired"


def of_environment(config: RunConfig) -> Iterator[Need]:
    env = built_in(config, "env")
    if config.env["name"] in ("deep_sea", "car_controller"):
        yield Need("env.reset_options", False, "an environment that takes options")
        yield Need("env.info_keys", False, "an environment that reports figures in its info")
    if isinstance(env, MazeConfig):
        yield Need("env.size env.walls env.variable_walls", not env.mazes, "random mazes: env.mazes=[]")
        yield Need("env.goal_first env.goal_noise", _may_design(config), DESIGNER)
        yield Need("env.edits", _may_edit(config), "a curriculum that edits levels, such as accel")
    if isinstance(env, WalkerConfig):
        ranges = "roughness pit_gap stump_height stair_height stair_count"
        yield from under("env", [Need(ranges, not env.terrain, "env.terrain=null, as a named terrain has its own")])
    if isinstance(env, RacingConfig):
        yield from under("env", _of_racing(env, config))
    for key, (part, entry) in choose_entries(config.preprocess).items():
        if part is ShapeReward:
            yield from under(f"preprocess.{key}", [of_functions(entry.functions)])
        if part is AtariFrames:
            screen = Need("size grayscale max_pool number_frames", not entry.ram, "the screen: ram=false")
            yield from under(f"preprocess.{key}", [screen])


def of_functions(functions: list[RewardFunction]) -> Need:
    def uses_all(function: RewardFunction) -> bool:
        has_bounds = (function.low, function.high) != (-1, 1)
        has_line = (function.scale, function.shift) != (1, 0)
        return (function.name == "clip" or not has_bounds) and (function.name == "affine" or not has_line)

    return Need(
        "functions", all(map(uses_all, functions)), "low and high to go with clip, and scale and shift with affine"
    )


def _of_racing(env: RacingConfig, config: RunConfig) -> Iterator[Need]:
    yield Need("control_points teacher snap skip choose_start", not env.tracks, "Bézier tracks: env.tracks=[]")
    yield Need("teacher snap choose_start", _may_design(config), DESIGNER)
    yield Need("skip", _may_design(config, ("teacher",)), "a curriculum with a teacher, such as paired")

    # A run on Bézier tracks is tested on both of the other kinds.
    has_tests = not env.tracks or config.test.levels or config.test.env
    yield Need("polar_radii", has_tests or POLAR in env.tracks, "polar among env.tracks")
    yield Need("lap_length", has_tests or set(env.tracks) - {POLAR}, "a circuit among env.tracks")

    yield Need("shaping grass_above", not env.goal_bins, "env.goal_bins=null, as a race to a goal is not shaped")
    yield Need("grass_above", env.shaping, "env.shaping=true")


def _may_design(config: RunConfig, generators: tuple[str, ...] = ("design", "teacher", "alp_gmm")) -> bool:
    curriculum: Any = built_in(config, "curriculum")
    return curriculum is None or getattr(curriculum, "generator", None) in generators


def _may_edit(config: RunConfig) -> bool:
    curriculum: Any = built_in(config, "curriculum")
    return curriculum is None or getattr(curriculum, "editor", None) is not None
