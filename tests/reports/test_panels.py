import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlzoo
from rlzoo.reports.panels import draw, slices


def test_a_log_is_cut_into_consecutive_slices_with_their_mean_and_deviation():
    rows = [{"step": step, "loss": loss} for step, loss in enumerate([1, 3, 5, math.nan, 10, 20])] + [{"step": 9}]
    np.testing.assert_allclose(slices(rows, "loss", 2), [[1, 4.5], [3, 15], [math.sqrt(8 / 3), 5]])
    assert slices(rows, "loss", 25).mean.tolist() == [1, 3, 5, 10, 20]


def test_panels_go_three_across_with_a_line_and_a_band_for_each_run():
    logs = {"one": [{"step": 1, "a": 1, "d": 2}, {"step": 3, "a": 5}], "_two": [{"step": 1, "a": 7}], "three": []}
    figure = draw(logs, ["a", "b", "c", "d"], points=1)
    places = [(axes.get_subplotspec().rowspan.start, axes.get_subplotspec().colspan.start) for axes in figure.axes]
    assert places == [(0, 0), (0, 1), (0, 2), (1, 0)]
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines] == [[[2, 3]], [[1, 7]], []]
    assert set(figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]) == {1, 5}
    assert [text.get_text() for text in figure.legends[0].texts] == ["one", "_two", "three (nothing logged)"]


def test_metrics_choose_the_panels_and_names_are_not_read_as_mathematics(write_run):
    write_run({"algo.name": r"$\nonsense$"}, logged={100: {r"$\nonsense$_loss": math.inf, "value_loss": 2}})
    with Image.open(rlzoo.plot("sweep", metrics=["*loss"])) as two:
        width = two.width
    with Image.open(rlzoo.plot("sweep", metrics=["value_loss"])) as one:  # over the earlier one
        assert width == 2 * one.width
    with pytest.raises(rlzoo.ConfigError, match="Did you mean 'value_loss'"):
        rlzoo.plot("sweep", metrics=["valu_loss"])


def test_another_picture_is_not_overwritten(write_run):
    write_run()
    Image.new("L", (1, 1)).save("mine.png")
    with pytest.raises(rlzoo.ConfigError, match="not an earlier plot"):
        rlzoo.plot("sweep", output="mine.png")


def test_a_run_that_has_logged_nothing_is_refused(write_run):
    with pytest.raises(rlzoo.ConfigError, match="Nothing has been logged"):
        rlzoo.plot(write_run(steps=0))
    assert not list(Path().rglob("*.png"))
