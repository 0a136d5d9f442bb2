"""The `report` command."""

from dataclasses import field
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.reports import page, sheet
from rlzoo.reports.reading import find_runs
from rlzoo.reports.saving import check_replaceable, default_folder, save
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import study_runs
from rlzoo.schema import Count, settings


@settings
class ReportConfig:
    output: Path | None = None  # the folder to write in; null is the folder given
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
    study = study_runs(runs, grouping, step=config.step, window=config.window)
    texts = {page_path: page.page(study, config.window), sheet_path: sheet.sheet(study)}
    for path, text in texts.items():
        save(path, text.encode(errors="backslashreplace"))
    return page_path
