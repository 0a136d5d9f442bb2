"""Acting on a Ray cluster."""

import faulthandler
import os
import sys
import sysconfig
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import torch

from rlzoo import registry
from rlzoo.backends.actor import Job
from rlzoo.backends.collector import Call, Play
from rlzoo.backends.local_ray import connected
from rlzoo.backends.remote import START_UP_ALLOWANCE, ActorLost, Remote, RemoteCollector, RemoteConfig
from rlzoo.backends.worker import Host, Reply
from rlzoo.errors import missing_extra
from rlzoo.registry import register
from rlzoo.runtime import machine, process
from rlzoo.runtime.codec import Codec
from rlzoo.schema import NonNegative, settings
from rlzoo.unroll import Episode, Trace, Unroll

PATIENCE = 2  # times the timeout that the learner waits, so that an actor that can end itself does so first


@settings
class RayConfig(RemoteConfig):
    address: str | None = None  # of a cluster's head, or `auto`; null starts Ray on this machine
    independent: bool = True
    gpus: NonNegative = 0.0  # for each actor, which then runs the network there


class Packed(NamedTuple):
    """An unroll as it travels."""

    shapes: dict[str, Any]
    blocks: list[bytes]
    episodes: list[Episode]
    traces: list[Trace]


class RayHost:
    """The program of a Ray actor. It ends its own process when a call is stuck, and so leaves a traceback.

    A process that is frozen cannot, so it also posts its progress under `key` in Ray's store, for the learner to see.
    """

    def __init__(self, job: bytes, slots: range, timeout: float, home: str | None, key: str) -> None:
        os.environ.update({"HOME": home} if home else {})
        process.tune()
        self.host, self.busy = Host(job, slots, threads=1), False
        self.codec: Codec | None = None
        threading.Thread(target=self._watch, args=(timeout, key), daemon=True).start()

    def answer(self, call: Call, weights: Any = None) -> Reply:
        self.busy = True
        reply = self.host.answer(replace(call, weights=weights.copy()) if isinstance(call, Play) else call)
        self.busy = False
        if not isinstance(unroll := reply.result, Unroll):
            return reply
        self.codec = self.codec or Codec(unroll)
        shapes = {key: x.numpy() for key, x in self.codec.example.tensors().items()}
        return reply._replace(result=Packed(shapes, self.codec.encode(unroll), unroll.episodes, unroll.traces))

    def close(self) -> None:
        self.host.close()

    def _watch(self, timeout: float, key: str) -> None:
        from ray.experimental import internal_kv

        seen = -1
        while True:
            if (progress := self.host.progress) != seen or not self.busy:
                # Its timer needs no interpreter lock, so it also ends a hang in native code.
                faulthandler.dump_traceback_later(
                    timeout * (1 if progress > 1 else START_UP_ALLOWANCE), file=2, exit=True
                )
            if progress != seen:
                internal_kv._internal_kv_put(key, str(progress))
            seen = progress
            time.sleep(min(1, timeout / 4))


class RayRemote(Remote):
    def __init__(self, number: int, handle: Any, timeout: float, key: str) -> None:
        self.name, self.handle, self.timeout = f"Actor {number}", handle, timeout
        self.pending: deque[Any] = deque()
        self.codec: Codec | None = None
        self.started, self.waited = False, 0.0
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
        result = reply.opened(self.name)
        if not isinstance(result, Packed):
            return result
        self.codec = self.codec or Codec(
            Unroll.from_tensors({key: torch.tensor(x) for key, x in result.shapes.items()})
        )
        unroll = self.codec.decode(result.blocks)
        unroll.episodes, unroll.traces = result.episodes, result.traces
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
        elif progress > 1 or self.silent > PATIENCE * START_UP_ALLOWANCE * self.timeout:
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

    def __init__(self, config: RayConfig, job: Job) -> None:
        super().__init__(config, job)
        if not find_spec("ray"):
            raise missing_extra("backend=ray", "ray")
        import ray

        with _by_value():
            pickled = self.pickled_job()
        with ExitStack() as stack:
            stack.enter_context(connected(config.address, machine.cores()))
            self._job, self._version = ray.put(pickled), -1
            # They reserve no core, so that those of a lost node can be placed on the others.
            self._actor = ray.remote(num_cpus=0, num_gpus=config.gpus)(RayHost)
            self._nodes: dict[int, str] = {}
            self.shares(default_workers=max(1, int(ray.cluster_resources().get("CPU", 1))))
            self.hire()
            self._connection = stack.pop_all()

    def spawn(self, number: int, slots: range) -> Remote:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._nodes[number] = self._choose_node(self._nodes.pop(number, None))
        # Ray ignores a soft wish for an actor that reserves nothing.
        actor = self._actor.options(scheduling_strategy=NodeAffinitySchedulingStrategy(self._nodes[number], soft=False))
        home = None if self.config.address else os.environ.get("HOME")  # the local Ray has been given another
        key = f"rlzoo/progress/{uuid.uuid4()}"
        handle = actor.remote(self._job, slots, self.config.timeout, home, key)
        return RayRemote(number, handle, self.config.timeout, key)

    def _choose_node(self, lost: str | None) -> str:
        """Take the one with the fewest actors for its cores. Ray is slow to notice that a node has died."""
        import ray

        load, needs = Counter(self._nodes.values()), "GPU" if self.config.gpus else "CPU"
        room = {node["NodeID"]: node["Resources"].get(needs, 0) for node in ray.nodes() if node["Alive"]}
        return min(room, key=lambda node: (not room[node], node == lost, (load[node] + 1) / (room[node] or 1)))

    def message(self, call: Call, number: int) -> Any:
        """Weights go to the object store once for each version, and each node fetches them as it needs them."""
        import ray

        if not isinstance(call, Play):
            return (call,)
        if call.version != self._version:
            self._weights, self._version = ray.put(call.weights), call.version
        return replace(call, weights=None), self._weights

    def wait(self, remotes: Sequence[RayRemote], seconds: float) -> list[RayRemote]:
        import ray

        oldest = {remote.pending[0]: remote for remote in remotes}
        ray.wait(list(oldest), timeout=seconds)
        return [oldest[ready] for ready in ray.wait(list(oldest), num_returns=len(oldest), timeout=0)[0]]

    def close(self) -> None:
        with self._connection:
            super().close()


@contextmanager
def _by_value() -> Iterator[None]:
    """Have plugins and the user's own modules pickled whole, since other machines cannot import them."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    plugins = {module.__name__.partition(".")[0] for module in registry.plugins()}

    def travels(module: Any) -> bool:
        names = vars(module) if isinstance(module, ModuleType) else {}
        file, name = names.get("__file__"), names.get("__name__", "")
        if not isinstance(file, str) or not file.endswith(".py") or sys.modules.get(name) is not module:
            return False
        package, path = name.partition(".")[0], Path(file)
        is_library = "site-packages" in path.parts or any(map(path.is_relative_to, installed))
        return package in plugins or (path.is_absolute() and not is_library and package not in ("rlzoo", "__main__"))

    with ExitStack() as stack:
        for module in set(filter(travels, list(sys.modules.values()))):
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
