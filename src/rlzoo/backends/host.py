"""An actor in a process of its own, be it a child of the learner or Ray's."""

import logging
import pickle
import traceback
from contextlib import ExitStack, closing
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any, NamedTuple

from rlzoo.backends.actor import Actor
from rlzoo.backends.collector import Call
from rlzoo.backends.remote import ActorLost
from rlzoo.errors import RlzooError, RunError
from rlzoo.runtime import machine
from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.seeds import Stream, derive, seeded_globals


class Reply(NamedTuple):
    result: Any
    logs: list[logging.LogRecord]
    error: str | None = None
    lasting: bool = False  # whether another actor would meet the same error

    def unwrap(self, name: str) -> Any:
        """In the learner: log what the actor of that name logged, and return its result or raise its error."""
        for record in self.logs:
            logging.getLogger(record.name).handle(record)
        if self.error:
            error_class = RunError if self.lasting else ActorLost
            raise error_class(f"{name} failed:\n{self.error.rstrip()}")
        return self.result


class Host:
    """Sets up the process, makes the actor at the first call, and turns whatever happens into a `Reply`."""

    def __init__(self, job: bytes, env_indices: range, threads: int) -> None:
        self.job = job
        self.env_indices = env_indices
        self.threads = threads
        self.actor: Actor | None = None
        self._records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        self._resources = ExitStack()
        handlers = [QueueHandler(self._records)]
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=handlers, force=True)
        logging.captureWarnings(True)

    @property
    def progress(self) -> int:
        """0 until the actor is made, and then 1 more than its steps and its seconds of compiling."""
        return 1 + self.actor.steps_taken + int(libraries.waiting.seconds) if self.actor else 0

    def answer(self, call: Call) -> Reply:
        try:
            self.actor = self.actor or self._start()
            return Reply(call(self.actor), self._logs())
        except Exception as error:
            return Reply(None, self._logs(), traceback.format_exc(), lasting=isinstance(error, RlzooError))

    def close(self) -> None:
        self._resources.close()

    def _start(self) -> Actor:
        job = pickle.loads(self.job)
        seed = int(derive(job.seed, Stream.WORKERS, index=self.env_indices.start)[0])
        for context in (machine.whole_fp32(), machine.torch_threads(1), seeded_globals(seed)):
            self._resources.enter_context(context)
        return self._resources.enter_context(closing(Actor(job, self.env_indices, self.threads)))

    def _logs(self) -> list[logging.LogRecord]:
        return [self._records.get() for _ in range(self._records.qsize())]
