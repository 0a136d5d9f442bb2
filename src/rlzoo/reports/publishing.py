"""The `report` command."""

from dataclasses import field
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.reports import page, sheet
from rlzoo.reports.metric import RETURN, find_metric, of_episodes
from rlzoo.reports.reading import find_runs, read_record
from rlzoo.reports.saving import check_replaceable, default_folder, save
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import studies
from rlzoo.schema import Count, settings


@settings
class ReportConfig:
    output: Path | None = None  # the folder to write in; null is the folder given
    metric: str = RETURN  # what runs are scored by: a key of their infos, test_return, or any other logged metric
    lower_is_better: bool = False  # rank the lowest score first, as for a cost
    step: Count | None = None  # the step at which runs are scored; null takes each task's common step
    window: Count | None = None  # how many episodes make a score; null takes those of the last tenth, up to 100
    by: list[str] = field(default_factory=list)  # keys that tell runs apart, though they do not change what is learnt
    ignore: list[str] = field(default_factory=list)  # keys whose differences do not tell runs apart


def report(*dirs: str | Path, **options: Any) -> Path:
    """Write report.html and report.csv on all runs in or under `dirs`, and return the page's path.

    Args:
        options: those of `ReportConfig`. Without an `output`, the files go in the folder given, or in the working
            directory if there are several.
    """
    config = schema.parse(ReportConfig, options)
    runs = find_runs(dirs)
    folder = (config.output or default_folder(dirs)).expanduser()
    page_path = folder / "report.html"
    sheet_path = folder / "report.csv"
    check_replaceable(page_path, page.OPENING, "report")
    check_replaceable(sheet_path, sheet.OPENING, "report")
    grouping = Grouping(tuple(config.by), tuple(config.ignore))
    records = [read_record(run) for run in runs]
    chosen = find_metric(config.metric, records, lower_is_better=config.lower_is_better)
    metrics = [chosen, *(metric for metric in of_episodes(records) if metric.name != chosen.name)]
    study, *others = studies(records, metrics, grouping, step=config.step, window=config.window)
    texts = {page_path: page.page(study, others, config.window), sheet_path: sheet.sheet(study, others)}
    for path, text in texts.items():
        save(path, text.encode(errors="backslashreplace"))
    return page_path
