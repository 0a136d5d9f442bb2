import csv
import gc
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

import rlzoo
from rlzoo.reports import sweep_table
from rlzoo.runtime import machine
from rlzoo.sweeps.partitions import one_partition

from helpers import (
    ROOT,
    assert_equal,
    contents,
    episodes,
    metrics,
    python,
    start_python,
    summary,
    toy,
    wait_for,
    weights,
)

TINY = ["env=cartpole", "num_envs=4", "unroll_length=8", "total_steps=96"]
SEARCH = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0", "hydra.sweeper.n_trials=2"]
BRIEF_PPO = ["algo=ppo", "algo.epochs=1", "algo.minibatches=1", "backend=inline"]
QUICK = [*BRIEF_PPO, *TINY]
SURROUNDINGS = [*BRIEF_PPO, "env=gym", "env.id=sweep_envs:Surroundings-v0", "num_envs=2", "total_steps=1"]
SIGNALLING = [*BRIEF_PPO, "env=gym", "env.id=sweep_envs:SweepSignal-v0", "unroll_length=8"]


def config_of(run):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


def rates(root):
    return [config_of(run.parent)["optimizer"]["lr"] for run in sorted(Path(root).glob("*/summary.json"))]


def started(*words, **options):
    return start_python("-m", "rlzoo", "-m", *words, stderr=subprocess.PIPE, **options)


def closing_table(output):
    """Return the rows between the table's heading and the command that follows it."""
    return output.rpartition("\n\n")[2].splitlines()[1:-1]


@pytest.mark.slow
def test_each_job_equals_the_same_run_alone(command):
    assert command("-m", "algo=ppo,a2c", *TINY, "seed=1,2", "run_dir=sweep")[0] == 0
    configs = [yaml.safe_load(Path(f"sweep/{job}/config.yaml").read_text()) for job in range(4)]
    assert [(c["algo"]["name"], c["seed"]) for c in configs] == [("ppo", 1), ("ppo", 2), ("a2c", 1), ("a2c", 2)]
    assert_equal(weights("sweep/3"), weights(rlzoo.train("algo=a2c", *TINY, "seed=2").dir))
    before = contents("sweep")
    assert "never overwrites" in command("-m", *TINY, "seed=1,2", "run_dir=sweep")[2]
    assert contents("sweep") == before


@pytest.mark.slow
def test_ten_jobs_leave_no_threads_files_or_processes(command):
    def held():
        return threading.active_count(), psutil.Process().num_fds(), len(psutil.Process().children())

    jobs = ["-m", *QUICK, "total_steps=32", "threads=2", "backend.workers=1"]
    command(*jobs, "backend=inline,processes")
    gc.collect()  # or what earlier tests left could be freed meanwhile, and hide a leak
    before = held()
    assert command(*jobs, "backend=processes")[0] == 0
    assert command(*jobs, "backend=inline", "seed=range(9)")[0] == 0
    assert len(list(Path("runs").glob("*/*/summary.json"))) == 12
    assert [max(0, now - then) for now, then in zip(held(), before, strict=True)] == [0, 0, 0]


def test_keys_of_any_part_can_be_swept_into_folders_named_after_them(command):
    words = ["-m", *QUICK, "algo.clip=0.1,0.3", "run_dir=clip_${algo.clip}"]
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
    words = ["-m", *QUICK, "network.core=gru", "run_dir=s"]
    code, output, _ = command(*words, "algo.minibatches=2,8")
    assert (code, ["1 failed" in row for row in closing_table(output)]) == (2, [False, True])
    assert "minibatches=8" in summary("s/1")["reason"]
    assert command(*words, "algo.minibatches=2,4", "resume=auto")[0] == 0
    assert summary("s/1")["status"] == "finished"


@pytest.mark.slow
def test_the_example_search_returns_the_test_score_and_names_the_best_trial(command):
    example = ["--config-dir", ROOT / "examples/search", "hydra/sweeper=ppo_cartpole", "hydra.sweeper.n_trials=3"]
    code, output, _ = command("-m", *example, "total_steps=512", "run_dir=s")
    scores = [metrics(f"s/{job}")[-1]["test_return"] for job in range(3)]
    winner = yaml.safe_load(Path(f"s/{scores.index(max(scores))}/config.yaml").read_text())
    assert (code, min(scores) < max(scores)) == (0, True)
    assert f"Best: {max(scores):.6g} with optimizer.lr={winner['optimizer']['lr']} " in output


@pytest.mark.slow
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


def test_jobs_hold_different_cores_and_one_too_many_waits(tmp_path):
    def hold(_):
        with one_partition(tmp_path, 99):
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


def test_a_grid_grows_without_touching_its_finished_jobs(command):
    command("-m", *QUICK, "optimizer.lr=1e-3,1e-2", "run_dir=s")
    before = [weights("s/0"), weights("s/1")]
    for _ in range(2):
        assert command("-m", *QUICK, "optimizer.lr=1e-4,0.001,1e-2", "run_dir=s", "resume=auto")[0] == 0
        assert rates("s") == [1e-3, 1e-2, 1e-4]
    assert_equal([weights("s/0"), weights("s/1")], before)
    assert_equal(weights("s/2"), weights(rlzoo.train(*QUICK, "optimizer.lr=1e-4").dir))


def test_reordered_jobs_go_on_in_their_own_folders_with_a_larger_budget(command):
    command("-m", *QUICK, "optimizer.lr=1e-3,1e-2", "run_dir=s")
    assert command("-m", *QUICK, "optimizer.lr=1e-2,1e-3", "total_steps=192", "run_dir=s", "resume=auto")[0] == 0
    assert (rates("s"), summary("s/0")["steps"], summary("s/1")["steps"]) == ([1e-3, 1e-2], 192, 192)


def test_a_swept_budget_tells_jobs_apart(command):
    command("-m", *QUICK, "total_steps=32,64", "run_dir=s")
    command("-m", *QUICK, "total_steps=64,96", "run_dir=s", "resume=auto")
    assert [summary(f"s/{job}")["steps"] for job in range(3)] == [32, 64, 96]


def test_jobs_are_found_again_though_the_defaults_have_changed(command):
    command("-m", *QUICK, "optimizer.lr=1e-3,1e-2", "run_dir=s")
    for job in ("s/0", "s/1"):
        config = config_of(job)
        del config["algo"]["clip"]
        config["algo"]["gamma"] = 0.5
        Path(job, "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    for _ in range(2):
        assert command("-m", *QUICK, "optimizer.lr=1e-4,1e-3,1e-2", "run_dir=s", "resume=auto")[0] == 0
        assert rates("s") == [1e-3, 1e-2, 1e-4]


def test_an_edited_config_file_makes_another_job(command):
    Path("mine/experiment").mkdir(parents=True)
    for rate in (0.001, 0.01):
        Path("mine/experiment/x.yaml").write_text(f"# @package _global_\noptimizer: {{lr: {rate}}}")
        assert command("-m", "-cd", "mine", "experiment=x", *QUICK, "run_dir=s", "resume=auto")[0] == 0
    assert rates("s") == [0.001, 0.01]


@pytest.mark.parametrize("naming", [["run_dir=s/${seed}"], ["run_dir=s", "hydra.sweep.subdir=${seed}"]])
def test_two_jobs_never_continue_one_folder(command, naming):
    code, _, errors = command("-m", *QUICK, "optimizer.lr=1e-3,1e-2", *naming, "resume=auto")
    assert (code, "tell them apart" in errors, list(Path().rglob("summary.json"))) == (2, True, [])


def test_a_grown_grid_of_named_folders_is_all_in_the_table(command):
    words = ["-m", *QUICK, "run_dir=lr_${optimizer.lr}", "hydra.sweep.dir=s", "resume=auto"]
    command(*words, "optimizer.lr=1e-3")
    assert len(closing_table(command(*words, "optimizer.lr=1e-4,1e-3")[1])) == 2


@pytest.mark.parametrize(
    ("name", "target"),
    [("multirun.yaml", "kept"), ("jobs.json", "kept"), (".jobs.json.partial", "kept"), (".submitit", ""), ("0", "")],
)
def test_a_link_in_a_sweeps_folder_leads_no_write_outside(command, name, target):
    outside = Path("outside").absolute()
    outside.mkdir()
    if target:
        (outside / target).write_text("{}")
    Path("s").mkdir()
    Path("s", name).symlink_to(outside / target)
    before = contents(outside)
    code, _, errors = command("-m", *QUICK, "run_dir=s", "resume=auto")
    assert contents(outside) == before
    assert "is a link" in errors if name in ("multirun.yaml", ".submitit") else code == 0


def test_a_signal_during_a_jobs_last_test_ends_the_sweep(command):
    Path("armed").touch()
    tests = ["test.every_steps=1e9", "test.episodes=1", "test.env.kwargs.sends=SIGTERM"]
    code, _, _ = command("-m", *SIGNALLING, *tests, "total_steps=1", "seed=1,2", "run_dir=s")
    assert (code, summary("s/0")["steps"] > 0, Path("s/1").exists()) == (130, True, False)


@pytest.mark.parametrize(("direction", "lengths"), [("maximize", ["7", "5", "3"]), ("minimize", ["3", "5", "7"])])
def test_a_searchs_table_ranks_by_its_objective(command, direction, lengths):
    search = ["-m", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", f"hydra.sweeper.direction={direction}"]
    _, output, _ = command(
        *search, "objective=episode_length", *toy("Counter", length="3,5,7", reward=-1), "total_steps=1"
    )
    assert [row.split()[-1] for row in closing_table(output)[:3]] == [f"{length}.000" for length in lengths]


def test_a_search_in_a_file_seeks_the_highest_score_that_a_report_would_give(command):
    Path("mine/hydra/sweeper").mkdir(parents=True)
    Path("mine/hydra/sweeper/x.yaml").write_text("{defaults: [optuna], n_trials: 3, sampler: {seed: 0}}")
    _, output, _ = command(
        "-m", "-cd", "mine", "hydra/sweeper=x", *QUICK, "total_steps=320", "seed=range(99)", "run_dir=s"
    )
    with rlzoo.report("s").with_suffix(".csv").open() as file:
        scores = [float(row["score"]) for row in csv.DictReader(file) if row["score"]]
    assert min(scores) < max(scores)
    assert f"Best: {max(scores):.6g} with" in output


def assert_divided_the_cores_and_learnt_as_alone(runs, words):
    """Check two jobs that ran side by side, the second of them with seed 2."""
    assert [episodes(run)[0]["info.cores"] for run in runs] == [max(1, machine.cores() // 2)] * 2
    assert_equal(weights(runs[1]), weights(rlzoo.train(*words, "seed=2").dir))


@pytest.mark.slow
def test_joblib_divides_the_cores_in_a_sweep_from_params_that_changes_directory_and_loses_its_reader(command):
    command(*SURROUNDINGS, "run_dir=start")
    Path("was_here").unlink()
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/x.yaml").write_text("# @package _global_\nwarmup_steps: 0")
    words = [*SURROUNDINGS, "init_from=start", "env.info_keys=[cores]", "warmup_steps=0"]
    own = ["-cd", "mine", "experiment=x", "run_dir=own/${seed}"]
    hydra = ["hydra/launcher=joblib", "hydra.job.chdir=true", "+hydra.sweeper.params.seed='1,2'", "hydra.sweep.dir=s"]
    with started(*words, *own, *hydra, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert sorted(map(str, Path().rglob("was_here"))) == ["s/0/was_here", "s/1/was_here"]
    assert len(sweep_table(Path("s")).splitlines()) == 2
    assert_divided_the_cores_and_learnt_as_alone(["own/1", "own/2"], words)


@pytest.mark.slow
def test_submitit_local_divides_the_cores_and_shows_a_job_the_gpus_of_its_sweep(command, monkeypatch):
    words = [*SURROUNDINGS, "env.info_keys=[cores]", "device=cpu"]
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.gpus_per_node=1"]
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
        python("-m", "rlzoo", "-m", *launcher, *words, "seed=1,2", "run_dir=s")
    assert Path("was_here").read_text() == "2"
    assert_divided_the_cores_and_learnt_as_alone(["s/0", "s/1"], words)


@pytest.mark.slow
def test_a_job_that_submitit_requeues_goes_on_from_its_checkpoint_and_no_gpu_is_hidden(command, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Path("armed").touch()
    words = [*SIGNALLING, "env.kwargs.sends=SIGUSR2", "num_envs=4", "total_steps=96", "run_dir=s"]
    assert command("-m", "hydra/launcher=submitit_local", *words)[0] == 0
    assert (summary("s/0")["steps"], len(Path("s/0/launches.jsonl").read_text().splitlines())) == (96, 2)
    assert Path("was_here").read_text() == "unset"


@pytest.mark.slow
def test_ctrl_c_lets_parallel_jobs_save_and_starts_no_more():
    jobs = min(2, machine.cores())
    words = [*QUICK, "total_steps=1e9", "log.every_seconds=0.1", "seed=1,2,3", "run_dir=s"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    with started(*launcher, *words, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_for(lambda: sum(log.stat().st_size > 0 for log in Path("s").glob("*/metrics.jsonl")) == jobs)
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(120) == 130
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    runs = [log.parent for log in Path("s").glob("*/metrics.jsonl")]
    assert [summary(run)["reason"] for run in runs] == ["SIGINT"] * jobs
