"""Nothing is written over, and nothing outside a run's folder."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rlzoo
from rlzoo.runs.writing import new_file, replacing

from helpers import contents


def test_files_that_are_being_made_at_once_get_different_names():
    Path("run").mkdir()
    paths = [new_file("run", None, "play", ".gif") for _ in range(2)]
    for path in paths:
        with replacing(path) as file:
            file.write(path.name.encode())
    assert contents("run") == {Path("run", name): name.encode() for name in ("play_1.gif", "play_2.gif")}


def test_a_chosen_name_is_refused_to_others_but_not_to_a_second_attempt():
    for _ in range(2):
        path = new_file(".", "mine.gif", "play", ".gif")
    with ThreadPoolExecutor() as other, pytest.raises(rlzoo.ConfigError, match="another command is writing it"):
        other.submit(new_file, ".", "mine.gif", "play", ".gif").result()
    with replacing(path):
        pass
    assert list(contents(".")) == [path]


def test_two_writers_of_one_file_do_not_mix_and_follow_no_link():
    Path("outside").write_text("mine")
    for name in ("page", ".page.partial"):
        Path(name).symlink_to("outside")
    with replacing(Path("page")) as first:
        first.write(b"first")
        with replacing(Path("page")) as second:
            second.write(b"the second")
    assert (Path("page").read_text(), Path("outside").read_text()) == ("first", "mine")


def test_resuming_follows_no_link_out_of_the_folder(small_run):
    Path("outside/return_1_value_1_step_999_env_0").mkdir(parents=True)
    for name in ("file", "return_1_value_1_step_999_env_0/file", ".own.partial"):
        Path("outside", name).write_text("mine" * 1000)
    shutil.copy(small_run.dir / "checkpoints/step_000000000256.pt", "outside")
    before = contents("outside")
    files = ["episodes.csv", "metrics.jsonl", "launches.jsonl", "run.log", ".lock", "records/.partial/episode.json"]
    folders = ["checkpoints", "checkpoints/archive", "tensorboard", "records", "levels", "dumps"]
    links = dict.fromkeys(files, "outside/file") | dict.fromkeys(folders, "outside") | {"run.log": "outside/new"}
    for number, (name, target) in enumerate(links.items()):
        link = Path(shutil.copytree("small", f"copy_{number}"), name)
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.exists():
            link.rename(f"moved_{number}")
        link.symlink_to(Path(target).absolute())
        with pytest.raises(rlzoo.ConfigError, match=f"{name} is a link"):
            rlzoo.train(f"resume=copy_{number}", "total_steps=320")
        assert contents("outside") == before


def test_a_pipe_in_place_of_a_log_is_refused(small_run):
    (small_run.dir / "metrics.jsonl").unlink()
    os.mkfifo(small_run.dir / "metrics.jsonl")
    with pytest.raises(rlzoo.ConfigError, match="is a pipe"):
        rlzoo.train("resume=small", "total_steps=320")


def test_a_best_checkpoint_of_the_users_own_is_not_replaced(small_run):
    own = Path("small/checkpoints/best.pt")
    content = rlzoo.load(small_run).save(own).read_bytes()
    with pytest.raises(rlzoo.ConfigError, match="Rename it first"):
        rlzoo.train("resume=small", "total_steps=320", "test.every_steps=64")
    assert own.read_bytes() == content


def test_harmless_links_and_trusted_ones_are_allowed(small_run):
    Path("small/checkpoints/best.pt").symlink_to("step_000000000256.pt")
    Path("small/notes").symlink_to(Path.cwd())
    Path("latest").symlink_to("small")
    rlzoo.train("resume=latest", "total_steps=320")
    Path("small/checkpoints").rename("scratch")
    Path("small/checkpoints").symlink_to("../scratch")
    rlzoo.train("resume=small", "total_steps=384", "trust=true")
    assert Path("scratch/step_000000000384.pt").exists()
