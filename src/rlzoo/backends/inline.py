"""Acting in the learner's own process."""

from collections import deque
from typing import Any

import torch

from rlzoo.backends.actor import Actor, Job
from rlzoo.backends.collector import BackendConfig, Call, Collector
from rlzoo.registry import register
from rlzoo.runtime import distributed, gpus, machine
from rlzoo.unroll import Unroll


@register("backend", "inline")
class Inline(Collector):
    """Runs each call at once, and keeps its results until they are asked for."""

    def __init__(self, config: BackendConfig, job: Job, actors: list[Actor] | None = None) -> None:
        super().__init__(config, job)
        self.device = torch.device(job.device)
        with gpus.using(self.device):
            self.actors = actors or [Actor(job, indices, machine.cores()) for indices in self.shares(default_workers=1)]
        self.waiting: deque[list[Any]] = deque()

    def submit(self, call: Call) -> None:
        with gpus.using(self.device):  # it may not be the learner's GPU, or this the learner's thread
            self.waiting.append([call(actor) for actor in self.actors])

    def results(self) -> list[Any]:
        return self.waiting.popleft()

    def join(self, pieces: list[Unroll]) -> Unroll:
        """An actor in this process makes new tensors for each unroll, so a lone piece needs no copy."""
        is_whole = len(pieces) == 1 and distributed.world_size() == 1
        return pieces[0] if is_whole else super().join(pieces)

    def close(self) -> None:
        for actor in self.actors:
            actor.close()
