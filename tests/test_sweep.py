import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import yaml

import rlzoo
from rlzoo import machine
from rlzoo.sharing import one_share

from helpers import ROOT, assert_equal, contents, episodes, metrics, python, summary, toy, wait_for, weights

TINY = ["env=cartpole", "num_envs=4", "unroll_length=8", "total_steps=96"]
SEARCH = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0", "hydra.sweeper.n_trials=2"]


def closing_table(output):
    """Return the rows between the table's heading and the command that follows it."""
    return output.rpartition("\n\n")[2].splitlines()[1:-1]


def test_each_job_equals_the_same_run_alone(command):
    assert command("-m", "algo=ppo,a2c", *TINY, "seed=1,2", "run_dir=sweep")[0] == 0
    configs = [yaml.safe_load(Path(f"sweep/{job}/config.yaml").read_text()) for job in range(4)]
    assert [(c["algo"]["name"], c["seed"]) for c in configs] == [("ppo", 1), ("ppo", 2), ("a2c", 1), ("a2c", 2)]
    assert_equal(weights("sweep/3"), weights(rlzoo.train("algo=a2c", *TINY, "seed=2").dir))
    before = contents("sweep")
    assert "never overwrites" in command("-m", *TINY, "seed=1,2", "run_dir=sweep")[2]
    assert contents("sweep") == before


def test_ten_jobs_leave_no_threads_files_or_processes(command):
    def held():
        return threading.active_count(), psutil.Process().num_fds(), len(psutil.Process().children())

    jobs = ["-m", *TINY, "threads=2", "backend=inline,processes", "backend.workers=1"]
    command(*jobs)
    gc.collect()  # or what earlier tests left could be freed meanwhile, and hide a leak
    before = held()
    assert command(*jobs, "seed=range(5)")[0] == 0
    assert len(list(Path("runs").glob("*/*/summary.json"))) == 12
    assert [max(0, now - then) for now, then in zip(held(), before, strict=True)] == [0, 0, 0]


def test_keys_of_any_part_can_be_swept_into_folders_named_after_them(command):
    words = ["-m", "algo=ppo", *TINY, "backend=inline", "algo.clip=0.1,0.3", "run_dir=clip_${algo.clip}"]
    code, output, _ = command(*words)
    assert (code, summary("clip_0.1")["steps"], summary("clip_0.3")["steps"]) == (0, 96, 96)
    assert sum("clip" in row for row in closing_table(output)) == 2
    before = contents("clip_0.1")
    code, output, _ = command(*words)
    assert (code, sum("1 failed" in row for row in closing_table(output))) == (2, 2)
    assert contents("clip_0.1") == before


def test_a_typo_in_any_job_stops_the_sweep_before_the_first(command):
    code, _, errors = command("-m", "algo=ppo,a3d", *TINY, "run_dir=sweep")
    assert (code, list(Path().rglob("*"))) == (2, [])
    assert "a3d" in errors


def test_a_failed_job_fails_the_sweep_but_not_the_other_jobs(command):
    code, output, errors = command(
        "-m", *toy("Counter", fault="not_a_number", fault_at="1,99"), "total_steps=1", "run_dir=s"
    )
    assert (code, summary("s/0")["status"], summary("s/1")["status"]) == (1, "failed", "finished")
    assert "Job 0 failed" in errors
    assert ["1 failed" in row for row in closing_table(output)] == [True, False]
    assert output.endswith("python -m rlzoo report s\n")


def test_a_refused_job_is_shown_as_failed_and_can_be_tried_again(command):
    words = ["-m", "algo=ppo", *TINY, "backend=inline", "network.core=gru", "run_dir=s"]
    code, output, _ = command(*words, "algo.minibatches=2,8")
    assert (code, ["1 failed" in row for row in closing_table(output)]) == (2, [False, True])
    assert "minibatches=8" in summary("s/1")["reason"]
    assert command(*words, "algo.minibatches=2,4", "resume=auto")[0] == 0
    assert summary("s/1")["status"] == "finished"


def test_the_example_search_returns_the_test_score_and_names_the_best_trial(command):
    example = ["--config-dir", ROOT / "examples/search", "hydra/sweeper=ppo_cartpole", "hydra.sweeper.n_trials=3"]
    code, output, _ = command("-m", *example, "total_steps=512", "run_dir=s")
    scores = [metrics(f"s/{job}")[-1]["test_return"] for job in range(3)]
    winner = yaml.safe_load(Path(f"s/{scores.index(max(scores))}/config.yaml").read_text())
    assert (code, min(scores) < max(scores)) == (0, True)
    assert f"Best: {max(scores):.6g} with optimizer.lr={winner['optimizer']['lr']} " in output


def test_a_search_maximises_and_outlives_failed_and_episodeless_trials(command):
    task = [*toy("Counter", fault="not_a_number", fault_at="1,98,99", length="3,5,50"), "num_envs=1", "unroll_length=8"]
    code, output, errors = command(*SEARCH, "hydra.sweeper.n_trials=10", *task, "total_steps=8", "run_dir=s")
    endings = [(x["status"], x["mean_return"]) for x in (summary(f"s/{job}") for job in range(10))]
    assert set(endings) == {("failed", None), ("finished", None), ("finished", 3), ("finished", 5)}
    assert (code, errors.count("failed: It finished no episode")) == (0, endings.count(("finished", None)))
    assert "Best: 5 with" in output


def test_a_search_can_weigh_two_objectives(command):
    goals = ["objective=[mean_return,episode_length]", "hydra.sweeper.direction=[maximize,minimize]"]
    _, output, _ = command(
        "-m",
        "hydra/sweeper=optuna",
        "hydra/sweeper/sampler=grid",
        *goals,
        *toy("Counter", length="3,5", reward=2),
        "total_steps=1",
    )
    assert sorted(row.partition(" with")[0] for row in output.splitlines() if "Best" in row) == [
        "Best: 10, 5",
        "Best: 6, 3",
    ]


@pytest.mark.parametrize(
    ("words", "code", "cause", "jobs"),
    [
        ([*SEARCH, "objective=mean_retrun"], 2, "Did you mean 'mean_return'", 1),
        ([*SEARCH, "objective=test_return"], 2, "needs a test", 0),
        ([*SEARCH, "objective=[steps,seconds]"], 2, "one entry for each objective", 0),
        ([*SEARCH, "resume=auto"], 2, "cannot resume", 0),
        ([*SEARCH, "optimizer.lr=interval(1.0,0.1)"], 2, "low <= high", 0),
        ([*SEARCH, "env.kwargs.length=999"], 1, "no result", 2),
        ([*SEARCH, "objective=test_return", "test.every_steps=1e9", "max_steps=1"], 1, "no result", 2),
        (["-m", "objective=steps"], 2, "only in a search", 0),
    ],
)
def test_a_search_that_cannot_succeed_says_why_as_soon_as_it_can(command, words, code, cause, jobs):
    result = command(
        *words, *toy("Counter"), "unroll_length=8", "num_envs=1", "total_steps=16", "seed=1,2", "run_dir=s"
    )
    assert (result[0], len(list(Path().glob("s/*/summary.json"))), Path("s").exists()) == (code, jobs, bool(jobs))
    assert cause in result[2].splitlines()[-1]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_parallel_jobs_share_out_the_cores_and_learn_what_they_would_alone(launcher):
    words = ["algo=ppo", "env=gym", "env.id=toy_envs:Cores-v0", "total_steps=1", "env.info_keys=[cores]"]
    python("-m", "rlzoo", "-m", f"hydra/launcher={launcher}", *words, "seed=1,2", "run_dir=sweep")
    seen = [episodes(f"sweep/{job}")[0] for job in (0, 1)]
    assert [row["info.cores"] for row in seen] == [max(1, machine.cores() // 2)] * 2
    alone = rlzoo.train(*words, "seed=2", "backend=inline", f"backend.workers={max(1, machine.cores() // 2)}")
    assert_equal(weights("sweep/1"), weights(alone.dir))


def test_jobs_hold_different_cores_and_one_too_many_waits(tmp_path):
    def hold(_):
        with one_share(tmp_path, 99):
            held.append(os.sched_getaffinity(0))
            release.wait()

    held, release, cores = [], threading.Event(), machine.cores()
    with ThreadPoolExecutor(cores + 1) as pool:
        jobs = pool.map(hold, range(cores + 1))
        wait_for(lambda: len(held) >= cores)
        time.sleep(0.5)
        at_once = list(held)
        release.set()
        list(jobs)
    assert (len(at_once), len(set().union(*at_once)), len(held)) == (cores, cores, cores + 1)
