"""What the settings of a replay need."""

from collections.abc import Iterator

from rlzoo.config.needs.need import Need, built_in_settings, under
from rlzoo.config.run import RunConfig
from rlzoo.replay.buffered import BufferedConfig
from rlzoo.replay.config import BufferConfig


def replay_needs(config: RunConfig) -> Iterator[Need]:
    replay = built_in_settings(config, "replay")
    if not isinstance(replay, BufferedConfig):
        return
    replayed_fraction = sum(buffer.share for buffer in replay.buffers.values())
    yield Need("replay.batches", "buffers whose shares sum to 1", met=replayed_fraction > 1 - 1e-9)
    yield Need("replay.prefetch_threads", "replay.prefetch above 0", met=replay.prefetch)
    yield from under("replay", _buffer_needs(replay))
    for name, buffer in replay.more.items():
        yield from under(f"replay.more.{name}", _buffer_needs(buffer))


def _buffer_needs(buffer: BufferConfig) -> Iterator[Need]:
    yield Need("start_step", "a poisson_mean above 0. To delay other replay, set min_steps", met=buffer.poisson_mean)

    yield Need("priority", "sampling=proportional or insertion=priority", met=buffer.keeps_priorities)
    if buffer.has_added_rule:  # it may read any of the other settings
        return
    yield Need("alpha", "sampling=proportional", met=buffer.sampling == "proportional")
    yield Need("drop_probability", "insertion=priority", met=buffer.insertion == "priority")

    ranks = buffer.sampling in ("elite", "attentive")
    yield Need("oversampling anneal_draws strategy", "sampling=elite or attentive", met=ranks)
    yield Need("anneal_draws strategy", "an oversampling above 1", met=buffer.oversampling > 1)
    yield Need("eviction_candidates", "insertion=elite", met=buffer.insertion == "elite")
    measures = ranks or buffer.insertion == "elite"
    yield Need("distance p feature_size", "sampling=elite, sampling=attentive or insertion=elite", met=measures)
    yield Need("p", "distance=norm", met=buffer.distance == "norm")
