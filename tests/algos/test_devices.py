import numpy as np
import pytest
import torch

import rlzoo
from rlzoo.assembly.build import build_player
from rlzoo.config.composition import typed

from helpers import ALGOS, assert_equal, toy, trainer_for, weights

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SMALL = ["num_envs=8", "unroll_length=6", "warmup_steps=0", "network.core_size=8"]
TASKS = {
    "pixels": ["env=pong", "env.max_frames=40", "preprocess.atari.noop_max=0", "num_envs=2", "backend=inline"],
    "lstm": [*toy("Cue", obs="dict", action="multi_discrete", delay=3), "network.core=lstm"],
    "gru": ["env=pendulum", "env.max_episode_steps=4", "network.core=gru"],
}


def learner_on(device, overrides, trainer):
    policy = trainer.player.policy
    return build_player(typed(rlzoo.compose(*overrides)), policy.to(device), trainer.progress)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "algo",
    [
        *ALGOS,
        "ppo algo.popart=true algo.clip_value=true",
        "vtrace algo.mask=behaviour",
        "acer intrinsic=rnd",
        "a2c intrinsic=counts",
    ],
)
def test_an_update_runs_on_the_meta_device(algo, task):
    """Meta tensors hold no data, so a read on the host raises, as do most operations with a stray CPU tensor."""
    overrides = [*f"algo={algo}".split(), *SMALL, *TASKS[task], "device=cpu", "unroll_length=12"]
    with trainer_for(*overrides) as trainer:
        batch = trainer.collector.collect().to(torch.device("meta"))
        player = learner_on("meta", overrides, trainer)
        seen = player.transforms.fit(batch)
        metrics = player.algorithm.update(seen) | player.transforms.learn(seen)
        player.policy.fit(batch.acted_obs)
    assert all(value.is_meta and value.shape == () for value in metrics.values())
    assert all(weight.grad.is_meta for weight in player.policy.parameters())


@needs_gpu
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("algo", ALGOS)
def test_a_gpu_makes_the_same_update_as_the_cpu(algo, task):
    overrides = [f"algo={algo}", *SMALL, *TASKS[task], "precision=fp64", "total_steps=1", "backend.device=cpu"]
    cpu, gpu = (weights(rlzoo.train(*overrides, f"device={device}").dir) for device in ("cpu", "cuda"))
    torch.testing.assert_close(gpu, cpu, rtol=1e-5, atol=1e-7)


@needs_gpu
@pytest.mark.parametrize("backend", ["inline", "processes"])
def test_a_run_with_actors_on_the_gpu_resumes_and_loads_on_the_cpu(backend):
    run = rlzoo.train("env=pong", f"backend={backend}", "device=cuda", "backend.device=cuda", "total_steps=3000")
    assert (
        rlzoo.train(f"resume={run.dir}", "device=cpu", "backend.device=cpu", "max_steps=1", "total_steps=1e4").summary[
            "steps"
        ]
        > 3000
    )
    obs = np.zeros((2, 4, 84, 84), np.uint8)
    values = [rlzoo.load(run.dir, f"device={device}", "precision=fp32").value(obs) for device in ("cpu", "cuda")]
    np.testing.assert_allclose(*values, atol=1e-2)


@needs_gpu
def test_a_deterministic_run_on_the_gpu_repeats():
    overrides = ["algo=ppo", "env=pong", "device=cuda", "deterministic=true", "total_steps=4000"]
    assert_equal(weights(rlzoo.train(*overrides).dir), weights(rlzoo.train(*overrides).dir))


@needs_gpu
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("algo", ALGOS)
def test_cuda_graphs_change_nothing_that_is_learnt(algo, task):
    on_gpu = ["device=cuda", "backend.device=cuda", "precision=fp64", "deterministic=true", "total_steps=150"]
    plain, graphed = (
        weights(rlzoo.train(f"algo={algo}", *SMALL, *TASKS[task], *on_gpu, f"cuda_graphs={flag}").dir)
        for flag in (False, True)
    )
    torch.testing.assert_close(graphed, plain)
