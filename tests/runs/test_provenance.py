import json
import subprocess
from pathlib import Path

import rlzoo
from rlzoo.runs import checkpoints
from rlzoo.runs.revision import git_revision

from helpers import contents, saved


def launches(run_dir):
    return [json.loads(line) for line in Path(run_dir, "launches.jsonl").read_text().splitlines()]


def test_a_resumed_launch_notes_what_it_changed(small_run):
    rate = saved("small")["config"]["optimizer"]["lr"]
    (small_run.dir / "config.yaml").write_text("edited: true")
    rlzoo.train("resume=small", "total_steps=320", "optimizer.lr=0.125")
    checkpoints.listed(small_run.dir)[-1].unlink()  # as if that launch had been killed before it saved
    rlzoo.train("resume=small", "total_steps=320")
    first, second, third = launches("small")
    assert "changes" not in first
    assert second["changes"] == {"total_steps": [256, 320], "optimizer.lr": [rate, 0.125], "resume": [None, "small"]}
    assert third["changes"] == {"optimizer.lr": [0.125, rate]}


def test_a_file_that_moved_with_the_run_is_no_change():
    Path("old").mkdir()
    Path("old/own.txt").write_text("S.G\n")
    small = ["algo=a2c", "num_envs=1", "unroll_length=8", "total_steps=8", "test.every_steps=null"]
    rlzoo.train("env=maze", "env.mazes=[old/own.txt]", *small, "run_dir=old/run")
    Path("old").rename("new")
    rlzoo.train("resume=new/run", "total_steps=16")
    assert launches("new/run")[-1]["changes"].keys() == {"total_steps", "resume", "run_dir"}


def test_a_launch_is_not_glued_to_one_that_was_cut_short(small_run):
    with (small_run.dir / "launches.jsonl").open("a") as file:
        file.write('{"time": "20')
    rlzoo.train("resume=small", "total_steps=320")
    assert [launch["step"] for launch in launches("small")] == [0, 256]


def git(*words):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_a_file():
    git("init")
    Path("code.py").write_text("one")
    git("add", "code.py")
    git("commit", "-m", "First")
    return git("rev-parse", "HEAD")


def test_the_revision_says_whether_tracked_files_have_changed(monkeypatch):
    commit = commit_a_file()
    Path("below").mkdir()
    Path("below/untracked").touch()
    monkeypatch.chdir("below")
    assert git_revision() == commit
    Path("../code.py").write_text("two")
    assert git_revision() == f"{commit}-dirty"


def test_resuming_within_a_repository_runs_nothing_that_its_config_names(small_run, monkeypatch):
    monkeypatch.chdir(small_run.dir)
    commit = commit_a_file()
    Path(".gitattributes").write_text("* filter=theirs")
    git("config", "core.fsmonitor", "touch ran; false")
    git("config", "filter.theirs.clean", "touch ran; cat")
    Path("code.py").write_text("two")
    before = contents(".git")
    rlzoo.train("resume=.", "total_steps=320")
    assert not Path("ran").exists()
    assert contents(".git") == before
    assert launches(".")[-1]["git_revision"] == f"{commit}-dirty"
