"""A resumed run's logs lose nothing, whatever has happened to them."""

import csv
import resource
import shutil
from pathlib import Path

import pytest

import rlzoo
from rlzoo.runs import checkpoints

from helpers import contents, episodes, metrics, saved, summary, toy

SMALL = ["algo=a2c", "env=cartpole", "num_envs=4", "unroll_length=25", "log.every_steps=100", "log.every_seconds=null"]


def written(run_dir):
    return {path: content for path, content in contents(run_dir).items() if path.name != "run.log"}


@pytest.fixture
def ahead():
    """A run whose logs reach step 400, and whose newest checkpoint ended a launch at step 200."""
    rlzoo.train(*SMALL, "total_steps=200", "run_dir=run")
    rlzoo.train("resume=run", "total_steps=400")
    checkpoints.find("run").unlink()
    return Path("run")


@pytest.mark.parametrize("killed", [False, True])
def test_a_resume_with_nothing_to_do_changes_nothing(ahead, killed):
    if killed:
        (ahead / "summary.json").unlink()
    before = written(ahead)
    rlzoo.train("resume=run")
    assert written(ahead) == before


def test_a_run_that_failed_after_its_last_save_is_finished_by_resuming(small_run):
    (small_run.dir / "summary.json").write_text('{"status": "failed", "steps": 256}')
    assert rlzoo.train("resume=small").summary["status"] == summary("small")["status"] == "finished"


SAVED_AGAIN = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "blank_lines": lambda text: text.replace("\n", "\n\n"),
    "no_last_newline": lambda text: text.rstrip(),
    "whole_numbers": lambda text: text.replace(".0,", ","),
    "cut_short": lambda text: text + "4",
    "zeros_after_a_crash": lambda text: text + "\0" * 100,
}


@pytest.mark.parametrize("change", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_logs_that_were_saved_again_resume_into_one_curve(ahead, change):
    expected = episodes(ahead)
    for path in (ahead / "episodes.csv", ahead / "metrics.jsonl"):
        path.write_bytes(change(path.read_text()).encode())
    rlzoo.train("resume=run", "total_steps=400")
    assert episodes(ahead) == expected
    assert [row["step"] for row in metrics(ahead)] == [100, 200, 300, 400]


def test_a_table_that_was_sorted_and_quoted_loses_nothing(ahead):
    expected = sorted(episodes(ahead), key=lambda row: row["step"])
    header, *rows = csv.reader((ahead / "episodes.csv").read_text().splitlines())
    with (ahead / "episodes.csv").open("w") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *reversed(rows)])
    rlzoo.train("resume=run", "total_steps=400")
    assert sorted(episodes(ahead), key=lambda row: row["step"]) == expected


@pytest.mark.parametrize(("separator", "encoding"), [(";", "utf-8"), (",", "utf-16")])
def test_a_table_in_another_form_is_refused_and_kept(ahead, separator, encoding):
    path = ahead / "episodes.csv"
    path.write_text(path.read_text().replace(",", separator), encoding)
    before = written(ahead)
    with pytest.raises(rlzoo.ConfigError, match=r"episodes\.csv.*step,return,length"):
        rlzoo.train("resume=run", "total_steps=400")
    assert written(ahead) == before


def test_a_step_that_is_no_longer_a_number_is_named(ahead):
    (ahead / "episodes.csv").write_text('step,return,length\n"1,500",1,1\n')
    with pytest.raises(rlzoo.ConfigError, match="'1,500'"):
        rlzoo.train("resume=run", "total_steps=400")


def test_info_keeps_to_its_own_column_after_the_table_is_edited():
    rlzoo.train(*toy("Counter"), "num_envs=1", "unroll_length=5", "total_steps=5", "env.info_keys=[t]", "run_dir=run")
    Path("run/episodes.csv").write_text("step,return,length,note\n5,5,5,good\n")
    rlzoo.train("resume=run", "total_steps=10")
    lines = Path("run/episodes.csv").read_text().splitlines()
    assert lines == ["step,return,length,note,info.t", "5,5,5,good,", "10,5.0,5,,5.0"]


@pytest.mark.slow
def test_a_log_that_runs_out_of_room_loses_no_episode():
    options = ["algo=a2c", *toy("Counter", length=1), "num_envs=8", "unroll_length=50", "network.towers=[4]"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(rlzoo.RunError, match=r"Could not write .*episodes\.csv: File too large"):
            rlzoo.train(*options, "total_steps=12000", "run_dir=run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(episodes("run")) < summary("run")["steps"] == saved("run")["progress"]["steps"]
    shutil.copytree("run/checkpoints", "at_the_failure")
    for _ in range(2):  # the second time, as if the first had been killed before it saved
        shutil.rmtree("run/checkpoints")
        shutil.copytree("at_the_failure", "run/checkpoints")
        rlzoo.train("resume=run")
        assert sorted(row["step"] for row in episodes("run")) == list(range(1, 12001))
        steps = [row["step"] for row in metrics("run")]
        assert steps == sorted(set(steps))
