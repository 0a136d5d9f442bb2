"""Writing an MP4, a frame at a time."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from rlzoo.errors import RunError, missing_extra
from rlzoo.runs.writing import replacing_by_name

SHARP_SIDE = 400  # players blur what they enlarge, so a picture whose longer side is below this is enlarged here
FFMPEG_OPTIONS = (
    *("-f", "mp4"),  # the unfinished file's name does not say so
    *("-crf", "18"),  # a loss that is hard to see
    *("-preset", "veryfast"),
    *("-colorspace", "smpte170m"),  # names the conversion from RGB, which players otherwise guess from the size
    *("-movflags", "+faststart"),  # a browser can then play it before it has all arrived
)


def require_mp4() -> None:
    if not (find_spec("imageio") and find_spec("imageio_ffmpeg")):
        raise missing_extra("Writing an MP4", "video")


def write_mp4(path: Path, pictures: Iterable[np.ndarray], steps_per_second: float) -> None:
    """Encode each RGB picture as it comes, in H.264. The file takes `path`'s place only once it is whole."""
    require_mp4()
    with replacing_by_name(path) as partial:
        try:
            _encode(partial.absolute(), pictures, steps_per_second)  # FFmpeg takes the "a" of "a:b" for a protocol
        except OSError as error:
            raise RunError(f"FFmpeg could not write {path}: {str(error).splitlines()[0]}") from error


def _encode(path: Path, pictures: Iterable[np.ndarray], steps_per_second: float) -> None:
    import imageio.v3 as imageio

    writer = imageio.imopen(path, "w", plugin="FFMPEG", extension=".mp4", legacy_mode=True).legacy_get_writer(
        fps=steps_per_second,
        codec="libx264",
        pixelformat="yuv420p",  # the only one that every player reads
        macro_block_size=1,  # or imageio would stretch the frames to a multiple of 16
        ffmpeg_log_level="error",
        output_params=list(FFMPEG_OPTIONS),
    )
    with closing(writer):  # after an error, its own `with` would leave FFmpeg running
        for frame in _frames(pictures):
            writer.append_data(frame)
    # imageio ignores FFmpeg's exit status. The index is written last, so a file that opens is whole.
    imageio.immeta(path, plugin="FFMPEG", extension=".mp4")


def _frames(pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the pictures at one size, whose sides are even, as H.264 needs."""
    size = None
    for picture in pictures:
        image = Image.fromarray(picture).convert("RGB")
        size = size or _sharp_size(*image.size)
        frame = np.asarray(image.resize(size, Image.Resampling.NEAREST))
        width, height = size
        yield np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")


def _sharp_size(width: int, height: int) -> tuple[int, int]:
    longer_side = max(width, height)
    if longer_side >= SHARP_SIDE:
        return width, height
    # Colour is stored once for each 2 x 2 pixels, so an even factor keeps neighbours' colours apart.
    factor = 2 * math.ceil(SHARP_SIDE / longer_side / 2)
    return factor * width, factor * height
