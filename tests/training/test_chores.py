import numpy as np
import pytest

import rlzoo
from rlzoo.monitoring.window import Window
from rlzoo.training.chores import Chores

from helpers import assert_equal, metrics, toy, weights

SMALL = ["algo=ppo", "env=maze", "num_envs=2", "unroll_length=8", "total_steps=32", "algo.minibatches=1"]
TESTS = ["test={every_steps:1e9,episodes:1,levels:[],max_episode_steps:5}"]


@pytest.mark.parametrize(("what", "count"), [("training", 16), ("tests", 5)])
def test_watching_shows_each_step_and_changes_nothing_learnt(what, count, monkeypatch):
    import pygame

    screens, show = [], Window.show

    def showing(window, picture):
        show(window, picture)
        screens.append(pygame.surfarray.array3d(pygame.display.get_surface()))

    monkeypatch.setattr(Window, "show", showing)
    watched = rlzoo.train(*SMALL, *TESTS, f"log.watch.{what}=true")
    assert len(screens) == count
    assert all(np.ptp(screen) > 100 for screen in screens)
    assert_equal(weights(watched.dir), weights(rlzoo.train(*SMALL, *TESTS).dir))
    assert not (watched.dir / "records").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([*toy("Counter"), "log.watch.training=true"], "draws itself"),
        (["env=cartpole", "log.watch.tests=true"], "needs tests"),
    ],
)
def test_what_cannot_be_watched_is_refused(overrides, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.train("algo=ppo", *overrides)


def test_a_listener_gets_the_last_test_too(monkeypatch):
    rows, start = [], Chores.start
    monkeypatch.setattr(
        Chores, "start", lambda self, logger, *rest: (logger.on_row.append(rows.append), start(self, logger, *rest))
    )
    run = rlzoo.train("algo=ppo", "env=cartpole", "total_steps=1", "test={every_steps:1e9,episodes:1}")
    assert rows[-1]["test_return"] == metrics(run.dir)[-1]["test_return"]
