import os
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from PIL import Image, ImageSequence

import rlzoo
from rlzoo.config.env_factories import build_envs
from rlzoo.inference import playback
from rlzoo.monitoring.gif import write_gif

from helpers import toy


class Fussy(CartPoleEnv):
    """Like highway-env, it draws nothing under SDL's dummy driver. Like MuJoCo, it needs a screen or EGL."""

    def __init__(self, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.has_context = os.environ.get("MUJOCO_GL") == "egl"

    def render(self):
        if not self.has_context:
            raise RuntimeError("an OpenGL platform library has not been loaded")
        return super().render() * (os.environ.get("SDL_VIDEODRIVER") != "dummy")


gymnasium.register("Fussy-v0", Fussy)


def frames_of(path):
    with Image.open(path) as gif:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]


@pytest.fixture
def screenless_run(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    return rlzoo.train("algo=a2c", *toy("Fussy"), "num_envs=1", "total_steps=1").dir


def test_environments_draw_without_a_screen_and_the_variables_are_given_back(screenless_run):
    before = dict(os.environ)
    frames = frames_of(rlzoo.play(screenless_run, max_episode_steps=4))
    assert [frame.mean() > 200 for frame in frames] == [True] * 4  # a cart on white
    assert dict(os.environ) == before


def test_an_environment_that_cannot_draw_gets_one_line_and_leaves_no_file(screenless_run, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    with pytest.raises(rlzoo.RunError, match="could not be drawn: RuntimeError: an OpenGL"):
        rlzoo.play(screenless_run)
    assert not list(screenless_run.glob("*.gif*"))


def test_an_mp4_outlasts_a_gif_and_overwrites_nothing(screenless_run, monkeypatch):
    monkeypatch.setattr(playback, "GIF_STEPS", 3)  # no pole falls so soon
    assert len(frames_of(rlzoo.play(screenless_run))) == 3
    path = rlzoo.play(screenless_run, output="cart.mp4")
    frames = imageio.imread(path, plugin="FFMPEG")
    assert len(frames) > 3
    assert frames.mean() > 200
    with pytest.raises(rlzoo.ConfigError, match="already exists"):
        rlzoo.play(screenless_run, output="cart.mp4")
    with pytest.raises(rlzoo.ConfigError, match=r"must end in \.gif or \.mp4"):
        rlzoo.play(screenless_run, output="cart.avi")
    with pytest.raises(rlzoo.ConfigError, match="writes no file"):
        rlzoo.play(screenless_run, output="other.mp4", window=True)


def test_a_live_agents_episode_is_recorded_without_a_screen(screenless_run):
    make_envs = build_envs(dict(rlzoo.compose(*toy("Fussy")).env), {})
    agent = rlzoo.load(screenless_run)
    result = playback.record_episode(agent, make_envs, Path("live.mp4"), seed=0, max_episode_steps=5)
    assert result.lengths == [5]
    assert [frame.mean() > 200 for frame in imageio.imiter("live.mp4", plugin="FFMPEG")] == [True] * 5


def test_a_gif_holds_each_picture_exactly_at_its_pace():
    pictures = np.zeros((5, 20, 30, 3), np.uint8)
    pictures[1, 3:8, 4:9] = (255, 0, 0)
    pictures[2:4, 10:, 20:] = (0, 0, 255)  # two alike, each in a colour that the first frame lacks
    write_gif(Path("moving.gif"), pictures, 0.05)
    np.testing.assert_array_equal(frames_of("moving.gif"), pictures)
    with Image.open("moving.gif") as gif:
        assert gif.info["loop"] == 0
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(gif)] == [50] * 5


def test_a_gif_is_written_while_its_pictures_come():
    written = []

    def noise():
        for picture in np.random.default_rng(0).integers(256, size=(4, 200, 200, 3), dtype=np.uint8):
            written.append(sum(path.stat().st_size for path in Path().iterdir()))
            yield picture

    write_gif(Path("noise.gif"), noise(), 0.05)
    assert (np.diff(written) > 0).all()
