"""What the settings of a replay need."""

from collections.abc import Iterator

from rlzoo.config.needs.need import Need, built_in, under
from rlzoo.config.run import RunConfig
from rlzoo.replay.buffered import BufferedConfig
from rlzoo.replay.config import BufferConfig


def of_replay(config: RunConfig) -> Iterator[Need]:
    replay = built_in(config, "replay")
    if not isinstance(replay, BufferedConfig):
        return
    total_share = sum(buffer.share for buffer in replay.buffers.values())
    yield Need("replay.batches", total_share > 1 - 1e-9, "buffers whose shares sum to 1")
    yield Need("replay.prefetch_threads", replay.prefetch, "replay.prefetch above 0")
    yield from under("replay", _of_buffer(replay))
    for name, buffer in replay.more.items():
        yield from under(f"replay.more.{name}", _of_buffer(buffer))


def _of_buffer(buffer: BufferConfig) -> Iterator[Need]:
    yield Need("start_step", buffer.poisson_mean, "a poisson_mean above 0. To delay other replay, set min_steps")

    yield Need("priority", buffer.keeps_priorities, "sampling=proportional or insertion=priority")
    yield Need("alpha", buffer.sampling == "proportional", "sampling=proportional")
    yield Need("drop_probability", buffer.insertion == "priority", "insertion=priority")

    ranks = buffer.sampling in ("elite", "attentive")
    yield Need("oversampling anneal_draws strategy", ranks, "sampling=elite or attentive")
    yield Need("anneal_draws strategy", buffer.oversampling > 1, "an oversampling above 1")
    yield Need("eviction_candidates", buffer.insertion == "elite", "insertion=elite")
    measures = ranks or buffer.insertion == "elite"
    yield Need("distance p feature_size", measures, "sampling=elite, sampling=attentive or insertion=elite")
    yield Need("p", buffer.distance == "norm", "distance=norm")
