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
    count: Count = 8  # how many levels of each kind a picture shows


@settings
class PlotsConfig(Period):
    points: Count = 25  # the most points on each curve


@settings
class VideosConfig(Period):
    max_episode_steps: Count = 3000  # where a video's episode is cut


@settings
class WatchConfig:
    training: bool = False  # show the first environment in a window, an unroll at a time
    tests: bool = False  # show the periodic tests in a window
    steps_per_second: Positive | None = None  # the window's pace, which the run waits for; null sets no pace


@settings
class LogConfig(Period):
    every_seconds: Positive | None = 5.0
    window: Count = 100  # how many of the latest episodes the logged mean_return averages
    console: bool = True  # print progress: a live panel on a terminal, and plain lines elsewhere
    omit: list[str] = field(default_factory=list)  # metrics to leave out, as names or patterns such as *loss
    pictures: PicturesConfig = field(default_factory=PicturesConfig)  # how often to draw a curriculum's levels
    videos: VideosConfig = field(default_factory=VideosConfig)  # how often to record an episode as an MP4
    tables: Period = field(default_factory=Period)  # how often to list a curriculum's levels, with their scores
    histograms: Period = field(default_factory=Period)  # how often to send every layer's histograms to TensorBoard
    dumps: Period = field(default_factory=Period)  # how often to write the latest batch to a file
    plots: PlotsConfig = field(default_factory=PlotsConfig)  # how often to draw every metric so far, as plot.png
    actors: Period = field(default_factory=Period)  # how often to log a line about each actor's episodes
    memory: MemoryConfig = field(default_factory=MemoryConfig)  # how often to log the memory that the run takes
    watch: WatchConfig = field(default_factory=WatchConfig)  # what to show in a window
    records: RecordsConfig = field(default_factory=RecordsConfig)  # which training episodes to record, and how

    @property
    def tracing(self) -> Tracing | None:
        """What actors must note for records and for the window, if anything."""
        records = self.records
        if not records.on and not self.watch.training:
            return None
        needs_info = records.on and records.table and records.info
        needs_pictures = (records.on and records.render) or self.watch.training
        return Tracing(info=needs_info, pictures=needs_pictures)

    def __post_init__(self) -> None:
        if needed := [name for name in self.omit if name in ALWAYS_LOGGED]:
            raise ValueError(f"omit cannot hold {needed[0]}, which every row has")
