"""Laying several pictures out as one."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

MARGIN = 6  # pixels around each picture
CAPTION = 14  # pixels for a line of text
_FONT = ImageFont.load_default()


def contact_sheet(rows: dict[str, list[np.ndarray]]) -> np.ndarray:
    """Return one RGB picture with a captioned row for each list of pictures."""
    height, width = np.max([picture.shape[:2] for row in rows.values() for picture in row], 0).tolist()
    row_height = CAPTION + height + MARGIN
    column_width = width + MARGIN
    columns = max(map(len, rows.values()))
    sheet = Image.new("RGB", (MARGIN + column_width * columns, row_height * len(rows)), "white")
    for number, (caption, row) in enumerate(rows.items()):
        top = number * row_height
        ImageDraw.Draw(sheet).text((MARGIN, top + 1), caption, "black")
        for column, picture in enumerate(row):
            sheet.paste(Image.fromarray(picture), (MARGIN + column * column_width, top + CAPTION))
    return np.asarray(sheet)


def side_by_side(views: dict[str, Image.Image], footer: str) -> np.ndarray:
    """Return one RGB picture with each view under its caption, and a line of text below them."""
    width = MARGIN + sum(view.width + MARGIN for view in views.values())
    height = CAPTION + max(view.height for view in views.values())
    sheet = Image.new("RGB", (width, height + CAPTION), "silver")
    pen = ImageDraw.Draw(sheet)
    left = MARGIN
    for caption, view in views.items():
        pen.text((left, 1), caption, "black", _FONT)
        sheet.paste(view, (left, CAPTION))
        left += view.width + MARGIN
    pen.text((MARGIN, height + 1), footer, "black", _FONT)
    return np.asarray(sheet)
