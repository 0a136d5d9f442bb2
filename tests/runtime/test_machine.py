import math
import os
from pathlib import Path

import pytest
import torch

import rlzoo
from rlzoo.runtime import cgroups, machine

GIB = 2**30
# The files that Slurm makes for a job with 8 GiB, of which 7 are in use, and half a core. Cached files count as free.
SLURM = {
    "v2": {
        "membership": "0::/slurm/job_1/step_0/task_0\n",
        "slurm/job_1/memory.max": 8 * GIB,
        "slurm/job_1/memory.stat": f"anon {6 * GIB}\nfile {2 * GIB}\nshmem {GIB}",
        "slurm/job_1/cpu.max": "50000 100000",
        "slurm/job_1/step_0/memory.max": 16 * GIB,
        "slurm/job_1/step_0/task_0/memory.max": "max",
        "slurm/job_1/step_0/task_0/cpu.max": "max 100000",
        "slurm/job_2/memory.max": 1,
    },
    "v1": {
        "membership": "5:memory:/slurm/job_1/step_0\n4:cpu,cpuacct:/slurm/job_1/step_0\n1:name=systemd:/\n0::/\n",
        "memory/slurm/job_1/memory.limit_in_bytes": 8 * GIB,
        "memory/slurm/job_1/memory.stat": f"rss 0\ntotal_cache {2 * GIB}\ntotal_rss {6 * GIB}\ntotal_shmem {GIB}",
        "memory/slurm/job_1/step_0/memory.limit_in_bytes": 2**63 - 4096,
        "cpu/slurm/job_1/cpu.cfs_quota_us": 50000,
        "cpu/slurm/job_1/cpu.cfs_period_us": 100000,
        "cpu/slurm/job_1/step_0/cpu.cfs_quota_us": -1,
        "cpu/slurm/job_1/step_0/cpu.cfs_period_us": 100000,
    },
}


@pytest.fixture
def control_groups(monkeypatch):
    monkeypatch.setattr(cgroups, "MOUNT", Path())
    monkeypatch.setattr(cgroups, "MEMBERSHIP", Path("membership"))

    def lay_out(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(str(content))

    return lay_out


@pytest.mark.parametrize("version", SLURM)
def test_a_jobs_limits_bind_the_tasks_below_it(control_groups, version):
    control_groups(SLURM[version])
    assert cgroups.free_memory(own_bytes=0) == GIB
    assert cgroups.cpu_quota() == 0.5
    assert machine.free_memory() <= GIB
    assert machine.cores() == 1


def test_a_container_that_shows_only_its_own_group_is_limited(control_groups):
    control_groups({"membership": "5:memory:/docker/abc\n", "memory/memory.limit_in_bytes": 3 * GIB})
    assert cgroups.free_memory(own_bytes=GIB) == 2 * GIB


def test_without_control_groups_the_machine_is_the_limit(control_groups):
    assert cgroups.free_memory(own_bytes=0) == math.inf
    assert machine.cores() == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(("convolutions", "recurrences"), [("ieee", "tf32"), ("tf32", "ieee"), ("ieee", "ieee")])
def test_the_users_cudnn_precision_is_set_aside_and_given_back(convolutions, recurrences):
    cudnn = torch.backends.cudnn
    with machine.whole_fp32():  # which gives the later tests their settings back
        cudnn.allow_tf32 = True
        cudnn.conv.fp32_precision = convolutions
        cudnn.rnn.fp32_precision = recurrences
        rlzoo.train("algo=a2c", "env=cartpole", "backend=inline", "total_steps=1")
        with machine.whole_fp32():
            assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision, cudnn.allow_tf32) == ("ieee", "ieee", False)
        assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == (convolutions, recurrences)
    assert cudnn.allow_tf32
