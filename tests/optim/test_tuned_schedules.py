import pytest

import rlzoo
from rlzoo import schema
from rlzoo.config.catalog import Catalog
from rlzoo.optim.schedule import Schedule
from rlzoo.progress import Progress

from helpers import ROOT, metrics

TUNED = sorted(f"{path.parent.name}/{path.stem}" for path in (ROOT / "conf/tuned").glob("*/*.yaml"))


@pytest.mark.parametrize("tuned", TUNED)
def test_no_tuned_rate_idles_through_a_long_run_and_short_runs_start_alike(tuned):
    with Catalog().opened() as catalog:
        schedule = schema.parse(Schedule, catalog.load({"tuned": tuned})["optimizer"].get("schedule", {}))
    assert schedule.factor(Progress(total_steps=10**9, steps=6 * 10**8)) >= 1 / 3
    assert len({schedule.factor(Progress(total_steps=total, steps=50_000)) for total in (60_000, 200_000)}) == 1


def test_a_budget_that_is_raised_on_resuming_stretches_the_schedule_and_a_given_span_is_exact():
    def rate(*overrides):
        return metrics(rlzoo.train(*overrides, "max_steps=1024").dir)[-1]["lr"]

    start = ["algo=ppo", "env=cartpole", "optimizer.schedule.min_span=2048", "total_steps=2048"]
    rate(*start, "run_dir=run")
    assert rate("resume=run", "total_steps=10240") == pytest.approx(1e-3 * (0.03 + 0.97 * 0.9))
    rate("algo=ppo", "env=cartpole", "optimizer.schedule.span=2048", "run_dir=exact")
    assert rate("resume=exact") == pytest.approx(1e-3 * (0.03 + 0.97 * 0.5))
