"""From runs' folders to results: reports, plots, a sweep's table and notebook displays. None of it imports torch."""

from rlzoo.reports.notebook import evaluation_html, run_html
from rlzoo.reports.panels import plot
from rlzoo.reports.publishing import report
from rlzoo.reports.terminal import sweep_table

__all__ = ["evaluation_html", "plot", "report", "run_html", "sweep_table"]
