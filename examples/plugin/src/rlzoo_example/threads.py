"""A new backend."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from typing import Any

import rlzoo
from rlzoo.backends.actor import Actor, Job
from rlzoo.backends.collector import BackendConfig, Call, Collector


@rlzoo.register("backend", "threads")
class Threads(Collector):
    """Act in threads, for environments that mostly wait."""

    def __init__(self, config: BackendConfig, job: Job) -> None:
        super().__init__(config, job)
        # `shares` gives each actor its environments. With one thread each, actors run their calls in order.
        self.actors = {Actor(job, indices): ThreadPoolExecutor(1) for indices in self.shares(default_workers=4)}
        self.open: deque[list[Future]] = deque()  # for each call that is open, every actor's result

    def submit(self, call: Call) -> None:
        call = deepcopy(call)  # the learner may overwrite its weights before they are used
        self.open.append([thread.submit(call, actor) for actor, thread in self.actors.items()])

    def results(self) -> list[Any]:
        return [future.result() for future in self.open.popleft()]

    def close(self) -> None:
        for actor, thread in self.actors.items():
            thread.shutdown(cancel_futures=True)
            actor.close()
