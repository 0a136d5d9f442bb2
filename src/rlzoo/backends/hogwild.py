"""Workers that each act and learn, over memory that they share without locks (Mnih et al., arXiv:1602.01783)."""

from dataclasses import replace

from rlzoo.backends.actor import Job
from rlzoo.backends.processes import Processes
from rlzoo.backends.remote import RemoteConfig
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.runtime import system

# Bytes for each number of the policy: for it, the learner's models and the optimisers' state, in fp64. That is
# generous, since pages that are never touched cost nothing.
BYTES_PER_NUMBER = 512
PADDING_NUMBERS = 8  # for each tensor, which starts on a cache line
SPARE_BYTES = 2**20


@register("backend", "hogwild")
class Hogwild(Processes):
    """It only keeps the workers and the memory that they share. `rlzoo.training.a3c` gives them their work."""

    learns_in_workers = True

    def __init__(self, config: RemoteConfig, job: Job) -> None:
        if not system.HAS_ACTOR_PROCESSES:
            raise ConfigError(
                "backend=hogwild, and so algo=a3c, needs processes that inherit shared memory, which Windows lacks. "
                "Use algo=a2c, or WSL."
            )
        numbers = sum(tensor.numel() + PADDING_NUMBERS for tensor in job.policy.tensors())
        self.shared_memory = SharedRing(1, BYTES_PER_NUMBER * numbers + SPARE_BYTES)
        super().__init__(config, replace(job, shared_memory=self.shared_memory, stop_at_ends=True))

    def close(self) -> None:
        super().close()
        self.shared_memory.close()
