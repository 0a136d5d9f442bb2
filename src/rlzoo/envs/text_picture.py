"""Pictures of environments that draw themselves as text."""

import re

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def text_picture(text: str) -> np.ndarray:
    """Draw terminal text in a font of fixed width. Characters that it would colour, as to mark a player, are on red."""
    rows: list[list[tuple[str, bool]]] = [[]]
    coloured = False
    for code, character in re.findall(r"\x1b\[([\d;]*)m|(.)", text, re.DOTALL):
        if not character:
            coloured = code.strip("0") != ""
        elif character == "\n":
            rows.append([])
        else:
            rows[-1].append((character.encode("latin-1", "replace").decode("latin-1"), coloured))
    picture = Image.new("RGB", (7 * max(1, *map(len, rows)), 12 * len(rows)), "white")
    pen = ImageDraw.Draw(picture)
    font = ImageFont.load_default_imagefont()
    for y, row in enumerate(rows):
        for x, (character, coloured) in enumerate(row):
            if coloured:
                pen.rectangle((7 * x, 12 * y, 7 * x + 6, 12 * y + 11), "salmon")
            pen.text((7 * x, 12 * y), character, "black", font)
    return np.asarray(picture)
