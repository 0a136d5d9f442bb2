"""Pictures and arrays in a run's folder: of the levels being played, of episodes, and of batches."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFont

from rlzoo.runs.folder import replacing

MARGIN, CAPTION = 6, 14  # pixels
GIF_TRAILER = b";"
_FONT = ImageFont.load_default()


def contact_sheet(rows: dict[str, list[np.ndarray]]) -> np.ndarray:
    """Return one RGB picture with a captioned row for each list of pictures."""
    height, width = np.max([picture.shape[:2] for row in rows.values() for picture in row], 0).tolist()
    down, across = CAPTION + height + MARGIN, width + MARGIN
    sheet = Image.new("RGB", (MARGIN + across * max(map(len, rows.values())), down * len(rows)), "white")
    for line, (caption, row) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((MARGIN, line * down + 1), caption, "black")
        for column, picture in enumerate(row):
            sheet.paste(Image.fromarray(picture), (MARGIN + column * across, line * down + CAPTION))
    return np.asarray(sheet)


def side_by_side(views: dict[str, Image.Image], footer: str) -> np.ndarray:
    """Return one RGB picture with each view under its caption, and a line of text below them."""
    height, left = CAPTION + max(view.height for view in views.values()), MARGIN
    sheet = Image.new("RGB", (MARGIN + sum(view.width + MARGIN for view in views.values()), height + CAPTION), "silver")
    pen = ImageDraw.Draw(sheet)
    for caption, view in views.items():
        pen.text((left, 1), caption, "black", _FONT)
        sheet.paste(view, (left, CAPTION))
        left += view.width + MARGIN
    pen.text((MARGIN, height + 1), footer, "black", _FONT)
    return np.asarray(sheet)


def write_gif(path: Path, pictures: Iterable[np.ndarray], seconds_per_frame: float) -> None:
    """Write each picture as it comes. Pillow's `save_all` would hold them all until the last."""
    duration = max(20, round(1000 * seconds_per_frame, -1))  # viewers slow down frames shorter than 20 ms
    shown = None
    with replacing(path) as file:
        for picture in pictures:
            image = Image.fromarray(picture).convert("RGB")
            frame = image.resize(shown.size if shown else image.size).quantize(method=Image.Quantize.FASTOCTREE)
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


def save_picture(folder: Path, step: int, picture: np.ndarray) -> None:
    with replacing(_path(folder, step, "png")) as file:
        Image.fromarray(picture).save(file, "PNG")


def save_tables(folder: Path, step: int, tables: dict[str, np.ndarray]) -> None:
    with replacing(_path(folder, step, "npz")) as file:
        np.savez_compressed(file, allow_pickle=False, **tables)


def _path(folder: Path, step: int, suffix: str) -> Path:
    folder.mkdir(exist_ok=True)
    return folder / f"step_{step:012d}.{suffix}"
