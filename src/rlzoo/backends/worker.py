"""The program of an actor process. It reads its orders from standard input, then answers calls until told to end."""

import faulthandler
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from rlzoo.backends.actor import Actor
from rlzoo.backends.collector import Call
from rlzoo.backends.remote import ActorLost
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.errors import RlzooError, RunError
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import Stream, derive, seeded_globals

DUMP_STACK = signal.SIGQUIT


@dataclass
class Orders:
    job: bytes  # pickled apart, so that a failure to load it can be reported
    env_indices: range
    threads: int
    parent: int
    socket: int
    calls: SharedRing
    replies: SharedRing


class Reply(NamedTuple):
    result: Any
    logs: list[logging.LogRecord]
    error: str | None = None
    lasting: bool = False  # whether another actor would meet the same error

    def opened(self, name: str) -> Any:
        """In the learner: log what the actor of that name logged, and return its result or raise its error."""
        for record in self.logs:
            logging.getLogger(record.name).handle(record)
        if self.error:
            raise (RunError if self.lasting else ActorLost)(f"{name} failed:\n{self.error.rstrip()}")
        return self.result


class Host:
    """An actor in a process of its own, which this sets up."""

    def __init__(self, job: bytes, slots: range, threads: int) -> None:
        self.job, self.env_indices, self.threads = job, slots, threads
        self.actor: Actor | None = None
        self._records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        self._resources = ExitStack()
        handlers = [QueueHandler(self._records)]
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=handlers, force=True)
        logging.captureWarnings(True)

    @property
    def progress(self) -> int:
        return 1 + self.actor.steps_taken if self.actor else 0

    def answer(self, call: Call) -> Reply:
        try:
            self.actor = self.actor or self._start()
            return Reply(call(self.actor), self._logs())
        except Exception as error:
            return Reply(None, self._logs(), traceback.format_exc(), isinstance(error, RlzooError))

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


def main() -> None:
    faulthandler.enable()
    faulthandler.register(DUMP_STACK)
    orders: Orders = pickle.load(sys.stdin.buffer)
    connection, host = Connection(orders.socket), Host(orders.job, orders.env_indices, orders.threads)
    threading.Thread(target=_watch, args=(orders, host), daemon=True).start()
    with closing(host), suppress(EOFError, ConnectionError):  # the learner has gone
        while True:
            connection.send_bytes(orders.replies.write(host.answer(orders.calls.read(connection.recv_bytes()))))


def _watch(orders: Orders, host: Host) -> None:
    """Show the learner how far the actor has come, and end the process if the learner dies."""
    while os.getppid() == orders.parent:
        orders.replies.counter[0] = host.progress
        time.sleep(0.2)
    time.sleep(2)  # for an idle actor to close its environments first
    os.killpg(0, signal.SIGKILL)  # this process leads a group, with whatever its environments started
