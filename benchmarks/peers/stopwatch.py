"""Times a peer as rlzoo times itself: from the end of the first update to the end of the last."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

GYM_IDS = {
    "cartpole": "CartPole-v1",
    "walker": "BipedalWalker-v3",
    "car_racing": "CarRacing-v3",
}


def orders() -> SimpleNamespace:
    """Return the workload and the peer's settings, with `seconds` to be timed for, or else `steps` to finish."""
    work = SimpleNamespace(**json.loads(sys.argv[1]))
    work.gym_id = (
        f"{work.env.title().replace('_', '')}NoFrameskip-v4" if work.atari else GYM_IDS.get(work.env, work.env)
    )
    return work


def write_summary(**figures: float) -> None:
    Path("run").mkdir(exist_ok=True)
    Path("run/summary.json").write_text(json.dumps(figures))


class Stopwatch:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.start = seconds, None

    def restart(self) -> None:
        """Time from the end of the present update."""
        self.start = None

    def update_ended(self, steps: int) -> bool:
        """Return whether the time is up, having written the result if it is."""
        now = time.perf_counter()
        self.start = self.start or (steps, now)
        if now - self.start[1] < self.seconds:
            return False
        write_summary(steps_per_second=(steps - self.start[0]) / (now - self.start[1]))
        return True
