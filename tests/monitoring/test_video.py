import sys
import weakref
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import psutil
import pytest

import rlzoo
from rlzoo.monitoring.video import write_mp4


@pytest.mark.parametrize(("shape", "factor", "written"), [((5, 7), 58, (290, 406)), ((33, 401), 1, (34, 402))])
def test_tiny_and_odd_pictures_keep_their_edges_in_a_format_that_players_read(shape, factor, written):
    height, width = shape
    pictures = np.zeros((3, height, width, 3), np.uint8)
    pictures[0, :, ::2] = 255
    pictures[1, ::2] = 255
    pictures[2] = (200, 40, 90)
    write_mp4(Path("a:b.mp4"), pictures, 12.5)

    path = Path("a:b.mp4").absolute()
    about = imageio.immeta(path, plugin="FFMPEG")
    assert (about["codec"], about["pix_fmt"][:7], about["fps"]) == ("h264", "yuv420p", 12.5)
    frames = imageio.imread(path, plugin="FFMPEG")
    assert frames.shape == (3, *written, 3)
    blocks = pictures.repeat(factor, 1).repeat(factor, 2)
    errors = np.abs(frames[:, : factor * height, : factor * width].astype(int) - blocks)
    assert errors.max() < 32  # a blurred edge would be out by about 128
    assert errors.mean() < 3


def test_pictures_are_let_go_as_they_are_written():
    given = []

    def pictures():
        for shade in range(8):
            assert sum(earlier() is not None for earlier in given) <= 1
            picture = np.full((8, 8, 3), shade, np.uint8)
            given.append(weakref.ref(picture))
            yield picture

    write_mp4(Path("shades.mp4"), pictures(), 30)
    assert len(imageio.imread("shades.mp4", plugin="FFMPEG")) == 8


def test_an_interrupted_video_leaves_no_file():
    def pictures():
        yield np.zeros((8, 8, 3), np.uint8)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_mp4(Path("cut.mp4"), pictures(), 30)
    assert not list(Path().iterdir())


def test_an_encoder_that_dies_after_the_last_picture_leaves_no_file():
    others = set(psutil.Process().children())

    def pictures():
        yield np.zeros((8, 8, 3), np.uint8)
        (ffmpeg,) = set(psutil.Process().children()) - others
        ffmpeg.kill()

    with pytest.raises(rlzoo.RunError, match=r"could not write cut\.mp4"):
        write_mp4(Path("cut.mp4"), pictures(), 30)
    assert not list(Path().iterdir())


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(rlzoo.ConfigError, match="needs the video extra"):
        write_mp4(Path("none.mp4"), [], 30)
