"""The program of a Ray actor."""

import faulthandler
import os
import threading
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlzoo.backends.collector import Call, Play
from rlzoo.backends.host import Host, Reply
from rlzoo.backends.remote import allowed_silence
from rlzoo.runtime import process
from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Episode, Trace, Unroll


class Packed(NamedTuple):
    """An unroll as it travels."""

    example: dict[str, np.ndarray]  # the tensors of an unroll without trajectories, from which a `Codec` is made
    blocks: list[bytes]
    episodes: list[Episode]
    traces: list[Trace]


class RayHost:
    """It ends its own process when a call is stuck, and so leaves a traceback.

    A process that is frozen cannot, so it also posts its progress under `key` in Ray's store, for the learner to see.
    """

    def __init__(self, job: bytes, env_indices: range, timeout: float, home: str | None, key: str) -> None:
        if home:
            os.environ["HOME"] = home
        process.ignore_stop_signals()
        process.tune()
        self.host = Host(job, env_indices, threads=1)
        self.busy = False
        self.codec: Codec | None = None
        threading.Thread(target=self._watch, args=(timeout, key), daemon=True).start()

    def answer(self, call: Call, weights: Any = None) -> Reply:
        """The weights of a `Play` come apart from it, through Ray's object store."""
        if isinstance(call, Play):
            call = replace(call, weights=weights.copy())  # the store's arrays are read-only
        self.busy = True
        reply = self.host.answer(call)
        self.busy = False
        if isinstance(reply.result, Unroll):
            return reply._replace(result=self._packed(reply.result))
        return reply

    def close(self) -> None:
        self.host.close()

    def _packed(self, unroll: Unroll) -> Packed:
        self.codec = self.codec or Codec(unroll)
        example = {key: tensor.numpy() for key, tensor in self.codec.example.tensors().items()}
        return Packed(example, self.codec.encode(unroll), unroll.episodes, unroll.traces)

    def _watch(self, timeout: float, key: str) -> None:
        from ray.experimental import internal_kv

        last_progress = -1
        while True:
            progress = self.host.progress
            has_advanced = progress != last_progress
            if has_advanced or not self.busy:
                # This winds up a timer that needs no interpreter lock, and so also ends a hang in native code.
                faulthandler.dump_traceback_later(allowed_silence(timeout, progress), file=2, exit=True)
            if has_advanced:
                internal_kv._internal_kv_put(key, str(progress))
            last_progress = progress
            time.sleep(min(1, timeout / 4))
