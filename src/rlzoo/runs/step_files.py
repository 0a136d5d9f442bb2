"""Pictures and arrays that a run keeps under the number of their step."""

from pathlib import Path

import numpy as np
from PIL import Image

from rlzoo.runs.writing import replacing


def save_picture(folder: Path, step: int, picture: np.ndarray) -> None:
    with replacing(path_for(folder, step, "png")) as file:
        Image.fromarray(picture).save(file, "PNG")


def save_arrays(folder: Path, step: int, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path_for(folder, step, "npz")) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def path_for(folder: Path, step: int, suffix: str) -> Path:
    """Return the name of a step's file, in a folder that then exists."""
    folder.mkdir(exist_ok=True)
    return folder / f"step_{step:012d}.{suffix}"
