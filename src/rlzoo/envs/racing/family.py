"""Race tracks as a level family."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from rlzoo.environment import Envs
from rlzoo.envs import files
from rlzoo.envs.box2d import require_box2d
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.racing.circuit_files import read_circuit
from rlzoo.envs.racing.config import RacingConfig
from rlzoo.envs.racing.design import CellSketching, FreeSketching
from rlzoo.envs.racing.level import CHOICE, COUNT, GOAL, SEED, START, blank, points_of
from rlzoo.envs.racing.scenery import Scenery
from rlzoo.envs.racing.track import SIDE, Track, bezier_line, centred, circuit_line, clockwise
from rlzoo.errors import unknown
from rlzoo.levels import LevelFamily, Levels, expanded
from rlzoo.registry import register
from rlzoo.spaces import Arrays

POLAR = "polar"
_FOLDER = Path(__file__).with_name("circuits")
CIRCUITS = sorted(path.stem for path in _FOLDER.glob("*.csv"))
USUAL_LIMIT = 1000  # frames
LEAST_SPACING = 0.7  # between neighbouring random control points, as a fraction of the side over their number
ATTEMPTS = 200  # to draw points that are so far apart
MEASURED_LEVELS = 20_000  # whose metrics are remembered, as a buffer's are asked for with each row of the log


@register("env", "car_racing")
class CarRacing(LevelFamily):
    Config = RacingConfig
    config: RacingConfig
    kind = "cars"
    solved_above = 900.0
    return_range = (-100.0, 1000.0)
    max_episode_steps: int

    def __init__(self, config: RacingConfig) -> None:
        super().__init__(config)
        require_box2d("car_racing")
        self.circuits = {name: _circuit(name, config.lap_length) for name in config.tracks if name != POLAR}
        usual_limit = round(config.lap_length) if self.circuits else USUAL_LIMIT
        self.max_frames = config.max_frames or usual_limit
        self.max_episode_steps = math.ceil(self.max_frames / config.repeat)
        if config.goal_bins:
            self.solved_above = 0.0
        if not config.tracks:
            self.design = FreeSketching(config) if config.teacher == "beta" else CellSketching(config)
        self._known_metrics: dict[bytes, dict[str, float]] = {}

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        from rlzoo.envs.racing.simulator import Races

        return Races(self.config, LevelQueue(self.sample, num_envs), self.track, self.max_frames)

    def when_tested(self) -> dict[str, Any]:
        return {"shaping": False}

    def track(self, level: np.ndarray) -> Track:
        if not self.config.tracks:
            line = bezier_line(points_of(level)[: int(level[COUNT])])
            return Track.through(centred(line)).starting_at(int(level[START]))
        if (name := self.config.tracks[int(level[CHOICE])]) != POLAR:
            return self.circuits[name]
        from rlzoo.envs.racing.polar import polar_track

        return polar_track(int(level[SEED]), self.config.polar_radii)

    def sample(self, rng: Generator, count: int) -> Levels:
        config = self.config
        levels = self._blank(rng, count)
        if config.tracks:
            choices = rng.integers(len(config.tracks), size=count)
            is_polar = np.array(config.tracks)[choices] == POLAR
            levels[:, CHOICE] = choices
            levels[:, SEED] = rng.integers(2**31, size=count) * is_polar
            return levels
        points = points_of(levels)
        crowded = np.arange(count)  # the levels whose points have to be drawn, or drawn again
        for _ in range(ATTEMPTS):
            coordinates = SIDE * rng.random((len(crowded), config.control_points, 2))
            points[crowded] = clockwise(coordinates @ np.array([1, 1j]))
            gaps = abs(points[crowded] - np.roll(points[crowded], 1, 1)).min(1)
            crowded = crowded[gaps < LEAST_SPACING * SIDE / config.control_points]
            if not len(crowded):
                break
        return levels

    def simple(self, rng: Generator, count: int) -> Levels:
        """Return rough circles."""
        if self.config.tracks:
            return self.sample(rng, count)
        levels = self._blank(rng, count)
        n = self.config.control_points
        turns = np.exp(2j * math.pi * (np.arange(n) + rng.random((count, 1))) / n)
        points_of(levels)[:] = SIDE * (0.5 + 0.5j + rng.uniform(0.35, 0.4, (count, n)) * turns)
        return levels

    def _blank(self, rng: Generator, count: int) -> Levels:
        levels = blank(count, self.config.control_points)
        bins = self.config.goal_bins
        levels[:, COUNT] = self.config.control_points
        levels[:, GOAL] = rng.integers(1, bins, count) if bins else 0
        return levels

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        """Each edit moves a control point by up to a tenth of the side each way. It bounces off the square's edges."""
        children = levels.copy()
        rows = np.arange(len(levels))
        points = points_of(children)
        for chosen in rng.integers(levels[:, COUNT].astype(int), size=(edits, len(levels))):
            coordinates = points[rows, chosen][:, None].view(float)
            moved = coordinates + rng.uniform(-SIDE, SIDE, (len(levels), 2)) / 10
            bounced = SIDE - abs(SIDE - abs(moved))
            points[rows, chosen] = bounced @ np.array([1, 1j])
        return children

    def offers(self, method: str) -> bool:
        return super().offers(method) and not (method == "edit" and self.config.tracks)

    def metrics(self, levels: Levels) -> Arrays:
        if len(self._known_metrics) >= MEASURED_LEVELS:
            self._known_metrics.clear()
        rows = [self._metrics_of(level) for level in levels]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _metrics_of(self, level: np.ndarray) -> dict[str, float]:
        key = level.tobytes()
        if key not in self._known_metrics:
            self._known_metrics[key] = self.track(level).metrics()
        return self._known_metrics[key]

    def picture(self, level: np.ndarray) -> np.ndarray:
        return Scenery(self.track(level)).overview()

    def tests(self, names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
        usual = [] if self.config.tracks else ["standard"]
        chosen = expanded(usual if names is None else names, {"standard": [POLAR, *CIRCUITS]})
        whole_laps = {"max_frames": None, "goal_bins": None}
        return {label: {"tracks": [name]} | whole_laps for label, name in files.labelled(chosen).items()}


def _circuit(name: str, lap_length: float) -> Track:
    if name not in CIRCUITS and not files.names_a_file(name):
        raise unknown("track", name, [POLAR, *CIRCUITS])
    points = read_circuit(_FOLDER / f"{name}.csv" if name in CIRCUITS else Path(name))
    return Track.through(centred(circuit_line(points, lap_length)))
