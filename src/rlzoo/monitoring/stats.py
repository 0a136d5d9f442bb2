"""What the logs take from an unroll."""

from torch import Tensor

from rlzoo.networks.acting import Acting
from rlzoo.networks.streams import EXTRINSIC
from rlzoo.unroll import Unroll, UnrollStats


def stats_of(unroll: Unroll, batch: Unroll, policy: Acting) -> UnrollStats:
    """Return what the logs need of a fresh `unroll`, which the learner sees as `batch`."""
    means = unroll.value.numpy().mean((0, 1)).tolist()
    values = {stream.name: mean for stream, mean in zip(policy.streams.streams, means, strict=True)}
    steps: dict[str, Tensor] = {}
    if "bonus" in batch.extras:
        steps |= {
            "bonus": batch.extras["bonus"],
            "resets": unroll.resets,
            "env_index": unroll.env_indices.expand_as(unroll.resets),
        }
    if unroll.traces:
        steps |= {
            name: getattr(unroll, name) for name in ("action", "behaviour", "raw_reward", "terminated", "truncated")
        }
        steps |= {"version": unroll.version.expand_as(unroll.resets)}
        steps |= {f"obs/{name}": entry for name, entry in unroll.acted_obs.items()}
        for number, name in enumerate(values):
            steps[f"reward/{name}"] = batch.reward if name == EXTRINSIC else batch.extras[name]
            steps[f"value/{name}"] = unroll.value[..., number]
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in steps.items()}
    return UnrollStats(unroll.length, unroll.width, unroll.episodes, values, arrays, unroll.traces)
