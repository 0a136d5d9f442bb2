"""Watching an agent: a GIF, or a window."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from rlzoo import schema
from rlzoo.config.run import EvaluationConfig
from rlzoo.environment import Envs
from rlzoo.errors import ConfigError
from rlzoo.evaluation import Evaluation, playing
from rlzoo.loading import open_run
from rlzoo.player import AGENT
from rlzoo.recipes import build_tests
from rlzoo.runs.folder import new_file
from rlzoo.runs.gallery import write_gif
from rlzoo.runs.window import Window
from rlzoo.schema import Count, Positive, settings

log = logging.getLogger(__name__)

GIF_STEPS = 3000  # Pillow holds every frame in memory until it writes the file


@settings
class PlayConfig:
    episodes: Count = 1
    player: str = AGENT
    greedy: bool = False
    max_episode_steps: Count | None = None  # null: 3,000 in a GIF, and an evaluation's limit in a window
    levels: str | None = None  # one zero-shot test, in place of the training levels
    window: bool = False
    output: Path | None = None  # null: a new file in the run's folder
    steps_per_second: Positive | None = None  # null: the environment's own pace


def play(
    run: str | Path,
    *overrides: str,
    checkpoint: str | Path | None = None,
    trust: bool = False,
    config_dirs: Sequence[str | Path] = (),
    **options: Any,
) -> Path | None:
    """Record a saved agent and return the GIF's path, or show it in a window. `options` are those of `PlayConfig`."""
    seed = [f"seed={options.pop('seed')}"] if "seed" in options else []
    how = schema.parse(PlayConfig, options)
    config, agent = open_run(run, [f"trust={trust}", *overrides, *seed], checkpoint, how.player, config_dirs)
    path = None if how.window else new_file(run, how.output, "play", ".gif")
    limit = how.max_episode_steps or (GIF_STEPS if path else EvaluationConfig().max_episode_steps)
    episodes = EvaluationConfig(episodes=how.episodes, num_envs=1, greedy=how.greedy, max_episode_steps=limit)
    result = Evaluation()
    tests = build_tests(config, config.env, how.levels or [], agent.policy)
    if len(tests) > 2:  # their pictures may differ in size
        raise ConfigError(f"play shows one test at a time. Choose from: {', '.join(filter(None, tests))}.")
    *_, make_envs = tests.values()
    # Gymnasium starts SDL even to draw into an array, which prints errors where it finds no screen.
    screenless = {"SDL_VIDEODRIVER": "dummy"} if path and "DISPLAY" not in os.environ else {}
    steps = playing(agent, make_envs, episodes, config.seed, result, render=True)
    with patch.dict(os.environ, screenless), closing(steps):
        first = next(steps)
        pictures, pace = map(_picture, chain([first], steps)), how.steps_per_second or first.steps_per_second
        if path:
            write_gif(path, pictures, 1 / pace)
        else:
            with closing(Window(pace)) as window:
                for picture in takewhile(lambda _: window.open, pictures):
                    window.show(picture)
    if result.returns:
        log.info("%s", result)
    return path


def _picture(envs: Envs) -> np.ndarray:
    try:
        return envs.render()
    except NotImplementedError:
        raise ConfigError("This environment cannot be played: it has no rgb_array render mode.") from None
