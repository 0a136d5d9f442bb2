"""A run's TensorBoard events."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from rlzoo.runs.log_files import unwritable


class TensorBoard:
    def __init__(self, folder: Path, step: int) -> None:
        """Go on from `step`. Any events that an earlier launch wrote after it are hidden."""
        self.folder = folder
        with self._naming_errors():
            self._writer = SummaryWriter(str(folder), purge_step=step + 1, flush_secs=10)

    def add_scalars(self, scalars: dict[str, float], step: int) -> None:
        with self._naming_errors():
            for name, value in scalars.items():
                if name != "step":
                    self._writer.add_scalar(name, value, step)

    def add_histograms(self, arrays: dict[str, np.ndarray], step: int) -> None:
        with self._naming_errors():
            for name, array in arrays.items():
                self._writer.add_histogram(name, array, step, bins=64)

    def add_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        with self._naming_errors():
            self._writer.add_image(name, picture.copy(), step, dataformats="HWC")

    def close(self) -> None:
        with suppress(OSError):  # metrics.jsonl has the same figures
            self._writer.close()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # which the writer's own thread may have met earlier
            raise unwritable(self.folder, error) from error
