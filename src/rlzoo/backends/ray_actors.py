"""Acting on a Ray cluster."""

import os
import time
import uuid
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import torch

from rlzoo.backends.actor import Job
from rlzoo.backends.by_value import own_modules_by_value
from rlzoo.backends.collector import Call, Play
from rlzoo.backends.host import Reply
from rlzoo.backends.local_ray import connected
from rlzoo.backends.ray_host import Packed, RayHost
from rlzoo.backends.remote import START_UP_ALLOWANCE, ActorLost, Remote, RemoteCollector, RemoteConfig, allowed_silence
from rlzoo.errors import ConfigError, missing_extra
from rlzoo.registry import register
from rlzoo.runtime import machine, system
from rlzoo.runtime.codec import Codec
from rlzoo.schema import NonNegative, settings
from rlzoo.unroll import Unroll

PATIENCE = 2  # times the timeout that the learner waits, so that an actor that can end itself does so first


@settings
class RayConfig(RemoteConfig):
    address: str | None = None  # the address of a cluster's head, or `auto`; null starts Ray on this machine
    independent: bool = True
    gpus: NonNegative = 0.0  # the GPUs that each actor reserves, and then runs the network on


class RayRemote(Remote):
    """The learner's handle on a `RayHost`."""

    def __init__(self, number: int, handle: Any, timeout: float, key: str) -> None:
        self.name = f"Actor {number}"
        self.handle = handle
        self.timeout = timeout
        self.pending: deque[Any] = deque()  # references to the results of open calls
        self.codec: Codec | None = None
        self.started = False
        self.waited = 0.0  # seconds in all
        self.key = key  # under which the actor posts its progress
        self.progress = 0
        self.silent = 0.0  # seconds of waiting since the last result, or the last progress that was seen

    def send(self, message: Any) -> None:
        self.pending.append(self.handle.answer.remote(*message))

    def receive(self) -> Any:
        import ray

        try:
            reply: Reply = ray.get(self.pending.popleft())
        except ray.exceptions.RayError as error:
            raise ActorLost(f"{self.name} died, lost its node, or took no step for backend.timeout: {error}") from None
        self.started = True
        self.silent = 0.0
        result = reply.unwrap(self.name)
        if not isinstance(result, Packed):
            return result
        if self.codec is None:
            self.codec = Codec(Unroll.from_tensors({key: torch.tensor(x) for key, x in result.example.items()}))
        unroll = self.codec.decode(result.blocks)
        unroll.episodes = result.episodes
        unroll.traces = result.traces
        return unroll

    def check(self, seconds: float) -> None:
        self.waited += seconds
        if not self.started and self.waited > START_UP_ALLOWANCE * self.timeout:
            raise ActorLost(f"{self.name} has not started in {self.waited:.0f} s. The cluster may have no room for it.")
        self.silent += seconds
        if self.silent > PATIENCE * self.timeout:
            self._check_progress()

    def _check_progress(self) -> None:
        from ray.experimental import internal_kv

        progress = int(internal_kv._internal_kv_get(self.key) or 0)
        if progress != self.progress:
            self.progress = progress
            self.silent = 0.0
            return
        has_played = self.codec is not None  # perhaps before it first posted its progress
        if has_played or self.silent > PATIENCE * allowed_silence(self.timeout, progress):
            raise ActorLost(f"{self.name} is frozen: it has taken no step in {self.silent:.0f} s (backend.timeout).")

    def end(self, deadline: float) -> None:
        import ray
        from ray.experimental import internal_kv

        with suppress(ray.exceptions.RayError):
            ray.get(self.handle.close.remote(), timeout=max(0.01, deadline - time.monotonic()))
        ray.kill(self.handle)
        internal_kv._internal_kv_del(self.key)


@register("backend", "ray")
class Ray(RemoteCollector):
    Config = RayConfig
    config: RayConfig

    def __init__(self, config: RayConfig, job: Job) -> None:
        super().__init__(config, job)
        if system.WINDOWS:
            raise ConfigError(
                "backend=ray does not work on Windows, where rlzoo cannot shield Ray's servers from signals or give "
                "them a home folder of their own. Use backend=inline, or WSL."
            )
        if not find_spec("ray"):
            raise missing_extra("backend=ray", "ray")
        import ray

        with own_modules_by_value():
            pickled = self.pickled_job()
        with ExitStack() as stack:
            stack.enter_context(connected(config.address, machine.cores()))
            self._job = ray.put(pickled)
            self._weights: Any = None  # in the object store
            self._weights_version = -1
            # They reserve no core, so that those of a lost node can be placed on the others.
            self._actor_class = ray.remote(num_cpus=0, num_gpus=config.gpus)(RayHost)
            self._nodes: dict[int, str] = {}  # where each actor is
            self.shares(default_workers=max(1, int(ray.cluster_resources().get("CPU", 1))))
            self.start_actors()
            self._connection = stack.pop_all()

    def spawn(self, number: int, env_indices: range) -> Remote:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        lost_node = self._nodes.pop(number, None)
        self._nodes[number] = self._choose_node(lost_node)
        # Ray ignores a soft wish for an actor that reserves nothing.
        placement = NodeAffinitySchedulingStrategy(self._nodes[number], soft=False)
        actor = self._actor_class.options(scheduling_strategy=placement)
        home = None if self.config.address else os.environ.get("HOME")  # the local Ray has been given another
        key = f"rlzoo/progress/{uuid.uuid4()}"
        handle = actor.remote(self._job, env_indices, self.config.timeout, home, key)
        return RayRemote(number, handle, self.config.timeout, key)

    def _choose_node(self, lost: str | None) -> str:
        """Take the one with the fewest actors for its cores. Ray is slow to notice that a node has died."""
        import ray

        resource = "GPU" if self.config.gpus else "CPU"
        capacity = {node["NodeID"]: node["Resources"].get(resource, 0) for node in ray.nodes() if node["Alive"]}
        actors_on = Counter(self._nodes.values())

        def drawbacks(node: str) -> tuple[bool, bool, float]:
            load = (actors_on[node] + 1) / (capacity[node] or 1)
            return capacity[node] == 0, node == lost, load

        return min(capacity, key=drawbacks)

    def message(self, call: Call, number: int) -> Any:
        """Weights go to the object store once for each version, and each node fetches them as it needs them."""
        import ray

        if not isinstance(call, Play):
            return (call,)
        if call.version != self._weights_version:
            self._weights = ray.put(call.weights)
            self._weights_version = call.version
        return replace(call, weights=None), self._weights

    def wait(self, remotes: Sequence[RayRemote], seconds: float) -> list[RayRemote]:
        import ray

        oldest = {remote.pending[0]: remote for remote in remotes}
        ray.wait(list(oldest), timeout=seconds)  # for the first
        ready, _ = ray.wait(list(oldest), num_returns=len(oldest), timeout=0)
        return [oldest[result] for result in ready]

    def close(self) -> None:
        with self._connection:
            super().close()
