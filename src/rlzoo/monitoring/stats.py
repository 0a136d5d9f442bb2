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
        steps |= _steps_for_records(unroll, batch, list(values))
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in steps.items()}
    return UnrollStats(unroll.length, unroll.width, unroll.episodes, values, arrays, unroll.traces, unroll.idle_steps)


def _steps_for_records(unroll: Unroll, batch: Unroll, streams: list[str]) -> dict[str, Tensor]:
    """`streams` are the rewards that the policy has values for, which may be none."""
    steps = {
        "action": unroll.action,
        "behaviour": unroll.behaviour,
        "raw_reward": unroll.raw_reward,
        "terminated": unroll.terminated,
        "truncated": unroll.truncated,
        "version": unroll.version.expand_as(unroll.resets),
        f"reward/{EXTRINSIC}": batch.reward,
    }
    steps |= {f"obs/{name}": entry for name, entry in unroll.acted_obs.items()}
    for index, name in enumerate(streams):
        if name != EXTRINSIC:
            steps[f"reward/{name}"] = batch.extras[name]
        steps[f"value/{name}"] = unroll.value[..., index]
    return steps
