"""Acting in processes of its own, one to a core."""

import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from rlzoo.backends.actor import Job
from rlzoo.backends.collector import Call
from rlzoo.backends.remote import ActorLost, Remote, RemoteCollector, RemoteConfig, allowed_silence
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.backends.worker import DUMP_STACK, Setup
from rlzoo.registry import register
from rlzoo.runtime import machine
from rlzoo.runtime.environ import python_path
from rlzoo.spaces import bytes_per_obs

PROGRAM = """
from rlzoo.runtime import process
process.ignore_stop_signals()  # before the seconds that torch takes to import
process.tune()
with process.importing():
    from rlzoo.backends import worker
worker.main()
"""


@register("backend", "processes")
class Processes(RemoteCollector):
    def __init__(self, config: RemoteConfig, job: Job) -> None:
        super().__init__(config, job)
        self._pickled = self.pickled_job()
        # On a GPU a few large batches beat many small ones, and native environments use the other cores as threads.
        workers = len(self.shares(default_workers=2 if job.device == "cuda" else machine.cores()))
        self._threads = max(1, machine.cores() // workers)
        # Weights always fit, so calls stay short, and sending one never waits for an actor that is itself sending.
        ring_count = workers if self.independent else 1  # actors that are in step all read the same calls
        self.rings = [SharedRing(config.max_lag + 1, self.block.size) for _ in range(ring_count)]
        self.start_actors()

    def spawn(self, number: int, env_indices: range) -> Remote:
        calls = self.rings[number % len(self.rings)]
        replies = SharedRing(calls.segments, _unroll_bytes(self.job, len(env_indices)))
        setup = Setup(
            self._pickled, env_indices, self._threads, parent=os.getpid(), socket=-1, calls=calls, replies=replies
        )
        return Worker(number, setup, self.job, self.config.timeout)

    def message(self, call: Call, number: int) -> bytes:
        return self.rings[number].write(call)

    def wait(self, remotes: Sequence["Worker"], seconds: float) -> list["Worker"]:
        ready = wait([worker.connection for worker in remotes], seconds)
        return [worker for worker in remotes if worker.connection in ready]

    def close(self) -> None:
        for worker in self.remotes:
            assert isinstance(worker, Worker)
            worker.connection.close()  # first, so that they all wind down at once
        super().close()
        for ring in self.rings:
            ring.close()


class Worker(Remote):
    """The learner's handle on an actor process.

    It is a fresh interpreter, so it is safe after torch has used threads. Unlike a child of `multiprocessing`, it
    does not run the user's script again, and may have children of its own.
    """

    def __init__(self, number: int, setup: Setup, job: Job, timeout: float) -> None:
        self.replies = setup.replies
        self.timeout = timeout
        self.progress = 0  # as the actor last showed it
        self.idle_seconds = 0.0  # of waiting since that changed
        rings = [ring for ring in (setup.calls, setup.replies, job.shared_memory) if ring]
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as file:
            setup.socket = theirs.fileno()
            pickle.dump(setup, file)
            file.seek(0)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", PROGRAM],
                stdin=file,
                pass_fds=[setup.socket, *(ring.descriptor for ring in rings)],
                env=_actor_environ(job),
                start_new_session=True,  # out of reach of Ctrl-C
            )
        self.connection = Connection(ours.detach())
        self.name = f"Actor {number} (process {self.process.pid})"

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # `receive` reports its death, with the cause
            self.connection.send_bytes(message)

    def receive(self) -> Any:
        try:
            reply = self.replies.read(self.connection.recv_bytes())
        except (EOFError, OSError):
            raise self._death() from None
        self.idle_seconds = 0
        return reply.unwrap(self.name)

    def check(self, seconds: float) -> None:
        if self.process.poll() is not None and not self.connection.poll():
            raise self._death()
        progress = int(self.replies.counter[0])
        if progress == self.progress:
            self.idle_seconds += seconds
        else:
            self.progress = progress
            self.idle_seconds = 0
        if self.idle_seconds > allowed_silence(self.timeout, progress):
            self.process.send_signal(DUMP_STACK)
            time.sleep(0.2)  # for it to write that
            raise ActorLost(
                f"{self.name} is stuck: it took no step for {self.idle_seconds:.0f} s. Its stack is on standard error. "
                "If the environment is only slow, raise backend.timeout."
            )

    def end(self, deadline: float) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.replies.close()

    def _death(self) -> ActorLost:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        code = self.process.returncode or 0
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        return ActorLost(f"{self.name} {how}.")


def _actor_environ(job: Job) -> dict[str, str]:
    variables = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    variables["PYTHONPATH"] = python_path()
    if job.device == "cuda":
        variables["CUDA_VISIBLE_DEVICES"] = machine.current_gpu()
    return variables


def _unroll_bytes(job: Job, width: int) -> int:
    """Return room for an actor's unroll, with a final observation for each environment."""
    policy = job.policy
    action_numbers = 3 * math.prod(policy.actions.noise_shape)  # the action, and its distribution
    value_numbers = 2 * len(policy.streams)
    numbers = action_numbers + value_numbers + 6  # with the rewards and flags
    step_bytes = bytes_per_obs(policy.obs_spaces) + 8 * numbers + 2 * job.feature_size
    state_bytes = 2 * 8 * policy.state_size  # the first recurrent state, and a final one
    return width * ((job.unroll_length + 2) * step_bytes + state_bytes) + 4096  # each array starts on a cache line
