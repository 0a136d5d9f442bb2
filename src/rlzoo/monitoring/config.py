"""The settings under `log`."""

from dataclasses import field

from rlzoo.backends.tracing import Tracing
from rlzoo.monitoring.memory import MemoryConfig
from rlzoo.monitoring.records.config import RecordsConfig
from rlzoo.runs.periodic import Period
from rlzoo.schema import Count, Positive, settings

ALWAYS_LOGGED = ("step", "seconds", "updates", "steps_per_second", "episodes", "mean_return")


@settings
class PicturesConfig(Period):
    every_steps: Count | None = 1_000_000
    count: Count = 8  # levels of each sort


@settings
class PlotsConfig(Period):
    points: Count = 25  # on each curve, at most


@settings
class WatchConfig:
    training: bool = False  # show the first environment in a window, an unroll at a time
    tests: bool = False  # show the periodic tests there
    steps_per_second: Positive | None = None  # which the run then waits for; null shows steps as they come


@settings
class LogConfig(Period):
    every_seconds: Positive | None = 5.0
    window: Count = 100  # episodes in the logged mean_return
    console: bool = True  # a live panel on a terminal, and plain lines elsewhere
    omit: list[str] = field(default_factory=list)  # metrics to leave out, as names or patterns such as *loss
    pictures: PicturesConfig = field(default_factory=PicturesConfig)  # of a curriculum's levels
    tables: Period = field(default_factory=Period)  # of the same, with their scores and chances of replay
    histograms: Period = field(default_factory=Period)  # of every layer, to TensorBoard
    dumps: Period = field(default_factory=Period)  # of the latest batch, to files
    plots: PlotsConfig = field(default_factory=PlotsConfig)  # of every metric so far, as plot.png
    actors: Period = field(default_factory=Period)  # of a line about each actor's episodes
    memory: MemoryConfig = field(default_factory=MemoryConfig)  # of readings of the learner's and the actors' memory
    watch: WatchConfig = field(default_factory=WatchConfig)
    records: RecordsConfig = field(default_factory=RecordsConfig)  # of training episodes

    @property
    def tracing(self) -> Tracing | None:
        """What actors must note."""
        records = self.records
        wanted = Tracing(
            records.on and records.info and records.table, (records.on and records.render) or self.watch.training
        )
        return wanted if records.on or self.watch.training else None

    def __post_init__(self) -> None:
        if needed := [name for name in self.omit if name in ALWAYS_LOGGED]:
            raise ValueError(f"omit cannot hold {needed[0]}, which every row has")
