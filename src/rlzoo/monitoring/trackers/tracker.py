"""What the `tracker` group registers."""

from pathlib import Path
from typing import Any

import numpy as np

from rlzoo.registry import register
from rlzoo.schema import NoSettings

TIMEOUT_SECONDS = 60.0  # how long the end of a launch waits for its tracker


@register("tracker", "none")
class Tracker:
    """Is told what the run logs, and does nothing with it. Building one only checks that it could work.

    Training calls `open` and what follows it in order, on a thread of their own, so they may be slow and may raise.
    """

    Config: type = NoSettings
    timeout_seconds: float = TIMEOUT_SECONDS

    def __init__(self, config: Any) -> None:
        self.config = config

    @classmethod
    def destination(cls, config: Any) -> str | None:
        """Return the server that these settings name, if any. A saved run's is used only with the user's trust."""
        return None

    def open(self, run_dir: Path, settings: dict[str, Any], step: int) -> None:
        """Start the tracker's run, or go on with it from `step`."""

    def add_row(self, row: dict[str, float]) -> None:
        """Take a row of metrics. The last row comes again if a test extends it."""

    def add_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        """Take an RGB picture, [H, W, 3]."""

    def add_video(self, path: Path, step: int) -> None:
        """Take an MP4 file of the agent."""

    def close(self, summary: dict[str, Any] | None) -> None:
        """End the launch. There is no summary if it failed."""
