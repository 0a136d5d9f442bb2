"""Acting in processes of its own, one to a core."""

import logging
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from rlzoo.backends.actor import Job
from rlzoo.backends.collector import Call
from rlzoo.backends.inline import Inline
from rlzoo.backends.remote import ActorLost, Remote, RemoteCollector, RemoteConfig, allowed_silence
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.backends.worker import Setup
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.runtime import gpus, machine, system
from rlzoo.runtime.environ import python_path
from rlzoo.spaces import bytes_per_obs

log = logging.getLogger(__name__)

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
    def __new__(cls, config: RemoteConfig, job: Job) -> Any:
        """This is the default backend, so on a system without actor processes it stands for `Inline`."""
        if system.HAS_ACTOR_PROCESSES or cls.learns_in_workers:
            return super().__new__(cls)
        return _inline_instead(config, job)

    def __init__(self, config: RemoteConfig, job: Job) -> None:
        device = torch.device(job.device)
        super().__init__(config, replace(job, device=device.type))  # an actor sees only its own GPU, so needs no number
        self._environ = _actor_environ(device)
        self._pickled = self.pickled_job()
        # On a GPU a few large batches beat many small ones, and native environments use the other cores as threads.
        workers = len(self.shares(default_workers=2 if device.type == "cuda" else machine.cores()))
        self._threads = max(1, machine.cores() // workers)
        # Weights always fit, so calls stay short, and sending one never waits for an actor that is itself sending.
        ring_count = workers if self.independent else 1  # actors that are in step all read the same calls
        # In lock-step no actor is reading when weights are published, so they are packed where actors will find them.
        standing_size = 0 if config.max_lag or self.overflow_queue else self.block.size
        self.rings = [SharedRing(config.max_lag + 1, self.block.size, standing_size) for _ in range(ring_count)]
        if standing_size:
            self.block.move_to(self.rings[0].standing)
        self.start_actors()

    def spawn(self, number: int, env_indices: range) -> Remote:
        calls = self.rings[number % len(self.rings)]
        replies = SharedRing(calls.segments, _unroll_bytes(self.job, len(env_indices)))
        setup = Setup(
            self._pickled, env_indices, self._threads, parent=os.getpid(), socket=-1, calls=calls, replies=replies
        )
        return Worker(number, setup, self.job, self._environ, self.config.timeout)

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

    def __init__(self, number: int, setup: Setup, job: Job, environ: dict[str, str], timeout: float) -> None:
        self.replies = setup.replies
        self.timeout = timeout
        self.progress = 0  # as the actor last showed it
        self.idle_seconds = 0.0  # of waiting since that changed
        rings = [ring for ring in (setup.calls, setup.replies, job.shared_memory) if ring]
        ours, theirs = system.socket_pair()
        with theirs, tempfile.TemporaryFile() as file:
            setup.socket = theirs.fileno()
            pickle.dump(setup, file)
            file.seek(0)
            self.process = system.start_process_group(
                [sys.executable, "-P", "-c", PROGRAM],
                stdin=file,
                descriptors=[setup.socket, *(ring.descriptor for ring in rings)],
                environ=environ,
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
            system.request_stack(self.process)
            time.sleep(0.2)  # for it to write that
            raise ActorLost(
                f"{self.name} is stuck: it took no step for {self.idle_seconds:.0f} s. Its stack is on standard error. "
                "If the environment is only slow, raise backend.timeout."
            )

    def end(self, deadline: float) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, deadline - time.monotonic()))
        system.kill_process_group(self.process.pid)
        self.process.wait()
        self.replies.close()

    def _death(self) -> ActorLost:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        code = self.process.returncode or 0
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        return ActorLost(f"{self.name} {how}.")


def _inline_instead(config: RemoteConfig, job: Job) -> Inline:
    defaults = RemoteConfig()
    for key in ("timeout", "restarts", "independent"):
        if getattr(config, key) != getattr(defaults, key):
            raise ConfigError(
                f"backend.{key} needs actors in processes of their own, and on Windows they act in the learner's. "
                "Leave it out, or use backend=inline."
            )
    log.info("On Windows, backend=processes acts in the learner's own process.")
    return Inline(config, job)


def _actor_environ(device: torch.device) -> dict[str, str]:
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return os.environ | one_thread | {"PYTHONPATH": python_path()} | gpus.showing_only(device)


def _unroll_bytes(job: Job, width: int) -> int:
    """Return room for an actor's unroll, with a final observation for each environment."""
    policy = job.policy
    action_numbers = 3 * math.prod(policy.actions.noise_shape)  # the action, and its distribution
    value_numbers = 2 * len(policy.streams)
    numbers = action_numbers + value_numbers + 6  # with the rewards and flags
    step_bytes = bytes_per_obs(policy.obs_spaces) + 8 * numbers + 2 * job.feature_size
    state_bytes = 2 * 8 * policy.state_size  # the first recurrent state, and a final one
    return width * ((job.unroll_length + 2) * step_bytes + state_bytes) + 4096  # each array starts on a cache line
