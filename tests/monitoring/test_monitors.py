import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure

import rlzoo
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.memory import MemoryConfig, MemoryMonitor

from helpers import episodes, metrics, toy

SMALL = ["algo=a2c", "env=cartpole", "num_envs=4", "unroll_length=20", "total_steps=160"]


def test_omitted_metrics_are_left_out():
    row = metrics(rlzoo.train(*SMALL, "log.omit=[*loss,entropy,step*]").dir)[-1]
    assert row.keys() >= {"step", "grad_norm"}
    assert not row.keys() & {"loss", "value_loss", "entropy"}
    with pytest.raises(rlzoo.ConfigError, match="every row has"):
        rlzoo.train(*SMALL, "log.omit=[seconds]")


def test_each_actor_gets_a_line_about_its_own_episodes_since_the_last():
    run = rlzoo.train(*SMALL, "total_steps=320", "backend.workers=2", "log.actors.every_cycles=2")
    expected = []
    for start in (0, 160):
        for actor in (0, 1):
            own = [
                x for x in episodes(run.dir) if start < x["step"] <= start + 160 and (x["step"] - 1) % 4 // 2 == actor
            ]
            steps = int(sum(x["length"] for x in own))
            expected.append(
                f"Actor {actor}: {len(own)} episodes of {steps} steps in all, mean return {steps / len(own):g}"
            )
    assert re.findall("Actor .*", (run.dir / "run.log").read_text()) == expected


def test_memory_is_logged_with_the_lines_that_hold_most():
    run = rlzoo.train(*SMALL, "log.memory={every_cycles:1,sites:2}")
    assert metrics(run.dir)[-1]["memory/learner_mb"] > 50
    assert re.search(r"Peak memory .*\n(.*:\d+: size=.*\n){2}", (run.dir / "run.log").read_text())
    assert not tracemalloc.is_tracing()


@pytest.mark.slow
def test_memory_counts_child_processes_apart_and_only_a_new_peak_is_told(caplog):
    caplog.set_level("INFO", "rlzoo")
    monitor, program = MemoryMonitor(MemoryConfig()), "x = b'x' * 100_000_000; print(flush=True); input()"
    before = monitor.measure()
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        during = monitor.measure()
        child.communicate(b"\n")
    monitor.measure()
    assert np.subtract(list(during.values()), list(before.values())) == pytest.approx([0, 110], abs=20)
    assert len(caplog.records) == 2


def test_the_plot_is_redrawn_with_all_rows_so_far(monkeypatch):
    drawn = []

    def draw(logs, metrics, points):
        drawn.extend((rows[-1]["step"], points) for rows in logs.values())
        return Figure((1, 1))

    monkeypatch.setattr("rlzoo.reports.panels.draw", draw)
    run = rlzoo.train(*SMALL, "total_steps=400", "log.plots={every_cycles:2,points:7}")
    assert drawn == [(160, 7), (320, 7), (400, 7)]
    assert (run.dir / "plot.png").exists()


def test_an_evaluation_shows_its_figures_in_a_notebook():
    assert re.search(r"mean return\D*12\.5", Evaluation([10, 15], [3, 4])._repr_html_())


def test_a_verbose_evaluation_tells_of_each_episode(caplog):
    run = rlzoo.train(*toy("Counter", reward=2), "env.info_keys=[t]", "total_steps=1")
    caplog.set_level("INFO", "rlzoo")
    caplog.clear()
    for verbose in (False, True):
        rlzoo.evaluate(run.dir, episodes=2, verbose=verbose)
    told = [message for message in caplog.messages if not message.startswith("Loaded step")]
    assert told == [f"Episode {number}: return 10, length 5, t 5.0" for number in (1, 2)]
