"""Watching an agent: a GIF, an MP4, or a window."""

import logging
import os
import sys
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from rlzoo import schema
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig, RunConfig
from rlzoo.environment import Envs
from rlzoo.envs.wrapper import Wrapped
from rlzoo.errors import ConfigError, RunError
from rlzoo.inference.agent import Agent
from rlzoo.inference.episodes import playing
from rlzoo.inference.loading import Request, Source
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.gif import write_gif
from rlzoo.monitoring.video import write_mp4
from rlzoo.monitoring.window import Window
from rlzoo.player import AGENT
from rlzoo.runs.writing import new_file
from rlzoo.runtime.environ import variables_set
from rlzoo.schema import Count, Positive

log = logging.getLogger(__name__)

GIF_STEPS = 3000  # a good agent's episode can last for hours, which no viewer would open


@schema.settings
class PlayConfig:
    episodes: Count = 1  # how many episodes to play
    player: str = AGENT  # which of a curriculum's students plays
    greedy: bool = False  # take the likeliest action, and not a sampled one
    max_episode_steps: Count | None = None  # where to cut an episode; null is 3,000 in a GIF, or else as in evaluate
    levels: str | None = None  # one zero-shot test to play, in place of the training levels
    window: bool = False  # show the episodes in a window, and write no file
    output: Path | None = None  # the .gif or .mp4 to write, which must not exist; null is a GIF in the run's folder
    steps_per_second: Positive | None = None  # how fast to show the steps; null is the environment's own pace

    def __post_init__(self) -> None:
        if self.window and self.output:
            raise ValueError("window=true writes no file, so leave out either it or output")


def play(run: Source, *overrides: str, **options: Any) -> Path | None:
    """Record an agent and return the file's path, or show it in a window.

    Args:
        run: a run, its folder, one checkpoint, or an `Agent`.
        options: those of `PlayConfig`, and of `load`.
    """
    with variables_set({} if options.get("window") else _drawing_off_screen()):  # which libraries read on import
        request, own_options = Request.parse(run, overrides, options)
        settings = schema.parse(PlayConfig, own_options | {"player": request.player})
        with request.opened(plays=True) as (config, agent):
            return _play(request.folder, config, agent, settings)


def record_episode(
    agent: Agent, make_envs: Wrapped, path: Path, *, seed: int, max_episode_steps: int, greedy: bool = False
) -> Evaluation:
    """Record one episode in place of any file at `path`, a .gif or an .mp4, and return its score."""
    settings = PlayConfig(greedy=greedy, max_episode_steps=max_episode_steps)
    with variables_set(_drawing_off_screen()):
        return _show(agent, make_envs, path, settings, seed)


def _drawing_off_screen() -> dict[str, str]:
    """Return the environment variables that let environments draw into arrays where there is no screen."""
    variables = {}
    screenless = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    # Gymnasium starts SDL even to draw into an array. Under SDL's dummy driver, highway-env draws nothing.
    if screenless or os.environ.get("SDL_VIDEODRIVER") == "dummy":
        variables["SDL_VIDEODRIVER"] = "offscreen"
    if screenless and not os.environ.get("MUJOCO_GL"):
        variables["MUJOCO_GL"] = "egl"
    return variables


def _play(run: str | Path, config: RunConfig, agent: Agent, settings: PlayConfig) -> Path | None:
    path = None if settings.window else new_file(run, settings.output, "play", ".gif", ".mp4")
    tests = build_tests(config, config.env, settings.levels or [], agent.policy)
    zero_shot_names = [name for name in tests if name]
    if len(zero_shot_names) > 1:  # their pictures may differ in size
        raise ConfigError(f"play shows one test at a time. Choose from: {', '.join(zero_shot_names)}.")
    make_envs = tests[zero_shot_names[0] if zero_shot_names else ""]
    result = _show(agent, make_envs, path, settings, config.seed)
    if result.returns:
        log.info("%s", result)
    return path


def _show(agent: Agent, make_envs: Wrapped, path: Path | None, settings: PlayConfig, seed: int) -> Evaluation:
    """Play episodes into the file at `path`, or without one into a window."""
    is_gif = path is not None and path.suffix.lower() == ".gif"
    default_limit = GIF_STEPS if is_gif else EvaluationConfig().max_episode_steps
    limit = settings.max_episode_steps or default_limit
    one_env = EvaluationConfig(episodes=settings.episodes, num_envs=1, greedy=settings.greedy, max_episode_steps=limit)
    result = Evaluation()
    with closing(playing(agent, make_envs, one_env, seed, result, render=True)) as steps:
        envs = next(steps)
        pace = settings.steps_per_second or envs.steps_per_second
        pictures = map(_picture, chain([envs], steps))
        if path is None:
            with closing(Window(pace)) as window:
                for picture in takewhile(lambda _: window.open, pictures):
                    window.show(picture)
        elif is_gif:
            write_gif(path, pictures, 1 / pace)
        else:
            write_mp4(path, pictures, pace)
    return result


def _picture(envs: Envs) -> np.ndarray:
    try:
        return envs.render()
    except NotImplementedError:
        raise ConfigError("This environment cannot be played: it has no rgb_array render mode.") from None
    except Exception as error:  # graphics libraries raise errors of every type for a missing driver
        raise RunError(f"The environment could not be drawn: {type(error).__name__}: {error}") from error
