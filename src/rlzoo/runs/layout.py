"""The names of what a run writes in its folder."""

from enum import StrEnum


class Files(StrEnum):
    CONFIG = "config.yaml"
    LAUNCHES = "launches.jsonl"
    EPISODES = "episodes.csv"
    METRICS = "metrics.jsonl"
    SUMMARY = "summary.json"
    LOG = "run.log"
    PLOT = "plot.png"


class Folders(StrEnum):
    CHECKPOINTS = "checkpoints"
    TENSORBOARD = "tensorboard"
    LEVELS = "levels"
    DUMPS = "dumps"
    RECORDS = "records"
    VIDEOS = "videos"
    TRACKER = "tracker"
