"""Trying each peer's settings on a workload. The speeds are kept in .nox, so that later benchmarks can skip it."""

import json
import sys

from contestants import NOX, SetUp, describe_machine
from workloads import Workload, peer_settings

from rlzoo.runtime import machine

MEMORY = NOX / "peer-speeds.json"
CLOSE = 0.8  # as a share of the top speed


class Search:
    def __init__(self, seconds: float, *, remember: bool) -> None:
        self.seconds = seconds
        self.saved: dict[str, float] = json.loads(MEMORY.read_text()) if MEMORY.exists() else {}
        self.known = dict(self.saved) if remember else {}

    def contenders(self, work: Workload) -> list[SetUp]:
        """Return the best set-up of the fastest peer, and of any that one short trial cannot tell from it."""
        if len(set_ups := _set_ups(work)) == 1:
            return set_ups
        ranking = self.ranking(work)
        _, top_speed = ranking[0]
        return [set_up for set_up, speed in ranking if speed > CLOSE * top_speed]

    def ranking(self, work: Workload) -> list[tuple[SetUp, float]]:
        """Return each peer's best set-up with its steps per second, the fastest peer first."""
        speeds = [(set_up, self._speed(work, set_up)) for set_up in _set_ups(work)]
        best: dict[str, tuple[SetUp, float]] = {}
        for set_up, speed in sorted(speeds, key=lambda pair: -pair[1]):
            best.setdefault(set_up.peer, (set_up, speed))
        return list(best.values())

    def _speed(self, work: Workload, set_up: SetUp) -> float:
        key = f"{describe_machine()}; {work.shape}; {set_up}"
        if key not in self.known:
            self.known[key] = self.saved[key] = speed = set_up.steps_per_second(work, self.seconds)
            MEMORY.write_text(json.dumps(self.saved, indent=1))
            print(f"{work.env}: {set_up.peer} makes {speed:,.0f} with {set_up.describe_settings()}", file=sys.stderr)
        return self.known[key]


def _set_ups(work: Workload) -> list[SetUp]:
    return [SetUp(peer, settings) for peer in work.peers for settings in peer_settings(peer, machine.cores())]
