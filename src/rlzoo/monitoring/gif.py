"""Writing a GIF, a frame at a time."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from rlzoo.runs.writing import replacing

GIF_TRAILER = b";"


def write_gif(path: Path, pictures: Iterable[np.ndarray], seconds_per_frame: float) -> None:
    """Write each picture as it comes. Pillow's `save_all` would hold them all until the last."""
    duration = max(20, round(1000 * seconds_per_frame, -1))  # viewers slow down frames shorter than 20 ms
    shown = None
    with replacing(path) as file:
        for picture in pictures:
            image = Image.fromarray(picture).convert("RGB")
            if shown:
                image = image.resize(shown.size)
            frame = image.quantize(method=Image.Quantize.FASTOCTREE)
            colours = frame.convert("RGB")
            if shown is None:
                header, _ = GifImagePlugin.getheader(frame.copy(), info={"loop": 0})
                file.writelines(header)
                changed = (0, 0, *frame.size)
            else:  # a frame is drawn over the one before, and needs at least one pixel
                changed = ImageChops.difference(colours, shown).getbbox() or (0, 0, 1, 1)
            patch = frame.crop(changed)
            file.writelines(GifImagePlugin.getdata(patch, changed[:2], duration=duration, include_color_table=True))
            shown = colours
        file.write(GIF_TRAILER)
