import numpy as np
import pytest
import torch
from torch import nn

import rlzoo
from rlzoo.assembly.build import build_player
from rlzoo.config.composition import typed
from rlzoo.networks.policy import Policy

from helpers import ALGOS, assert_equal, learn, toy, trainer_for, weights

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SMALL = ["num_envs=8", "unroll_length=6", "warmup_steps=0"]
TASKS = {
    "pixels": [
        "env=pong",
        "env.max_frames=16",
        "network.image_layers=[16]",
        "preprocess.atari.noop_max=0",
        "num_envs=2",
        "backend=inline",
    ],
    "lstm": [*toy("Cue", obs="dict", action="multi_discrete", delay=3), "network={core:lstm,core_size:8}"],
    "gru": ["env=pendulum", "env.max_episode_steps=4", "network={core:gru,core_size:8}"],
}


def learner_on(device, overrides, trainer):
    policy = trainer.player.policy
    return build_player(typed(rlzoo.compose(*overrides)), policy.to(device), trainer.progress)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "algo",
    [
        *ALGOS,
        "ppo algo.popart=true algo.clip_value=true",
        "vtrace replay=uniform algo.mask=behaviour",
        "acer intrinsic=rnd",
        "a2c intrinsic=counts",
    ],
)
def test_an_update_runs_on_the_meta_device(algo, task):
    """Meta tensors hold no data, so a read on the host raises, as do most operations with a stray CPU tensor."""
    overrides = [*f"algo={algo}".split(), *SMALL, *TASKS[task], "device=cpu"]
    with trainer_for(*overrides) as trainer:
        batch = trainer.collector.collect().to(torch.device("meta"))
        player = learner_on("meta", overrides, trainer)
        seen = player.transforms.fit(batch)
        metrics = player.algorithm.update(seen) | player.transforms.learn(seen)
        player.policy.fit(batch.acted_obs)
    assert all(value.is_meta and value.shape == () for value in metrics.values())
    assert all(gradient.is_meta for gradient in player.optimizer.gradients)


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


GRAPHED = {
    **{f"{algo}-{task}": [f"algo={algo}", *TASKS[task]] for algo in ALGOS for task in TASKS},
    **{f"{algo}-control": [f"algo={algo}", "env=pendulum", "env.max_episode_steps=5"] for algo in ALGOS},
    "schedules": ["algo=ppo", "env=cartpole", "algo={clip:0.01,clip_schedule:{shape:linear},clip_value:true}"],
    "popart": ["algo=ppo", "env=pendulum", "algo.popart=true", "network.continuous=beta", "warmup_steps=48"],
    "rnd_poer": ["algo=ppo", "env=cartpole", "intrinsic=rnd", "replay=poer"],
    "vtrace_poer": ["algo=vtrace", "env=cartpole", "replay=poer", "replay.poisson_mean=2"],
    "masks": ["algo=acer", *toy("Locks", source="info", counts="[2,3]")],
    "composite": ["algo=acer", *toy("Workshop", mask="info")],
    "cloning": ["algo=cloned_paired", "env=maze", "network.core=none", "test.every_steps=null"],
    **{algo: [f"algo={algo}", *toy("Beacon"), "network.image_layers=[8]"] for algo in ("ucb_drac", "mixreg", "acktr")},
}


@needs_gpu
@pytest.mark.parametrize("case", GRAPHED)
def test_cuda_graphs_change_nothing_that_is_learnt(case):
    on_gpu = ["device=cuda", "backend.device=cuda", "precision=fp64", "deterministic=true", "total_steps=240"]
    plain, graphed = (
        weights(rlzoo.train(*SMALL, *GRAPHED[case], *on_gpu, f"cuda_graphs={flag}").dir) for flag in (False, True)
    )
    torch.testing.assert_close(graphed, plain)


@needs_gpu
@pytest.mark.parametrize("algo", ALGOS)
def test_with_graphs_a_learners_later_steps_run_none_of_the_networks_python(algo):
    on_gpu = ["device=cuda", "cuda_graphs=auto"]
    with trainer_for(f"algo={algo}", "env=cartpole", *on_gpu, "replay=none", "unroll_length=8") as trainer:
        learn(trainer)
        trainer.player.policy.policy_tower = None
        assert learn(trainer)["grad_norm"] > 0


@needs_gpu
def test_a_run_with_dropout_resumes_exactly_and_exports_for_the_gpu():
    @rlzoo.register("network", "dropping")
    class Dropping(Policy):
        def make_encoder(self, config, normalize):
            return nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Dropout(0.3))

    command = ["algo=ppo", "env=cartpole", "network=dropping", "device=cuda", *SMALL, "total_steps=192"]
    whole, first = rlzoo.train(*command), rlzoo.train(*command, "max_steps=96")
    assert_equal(weights(rlzoo.train(f"resume={first.dir}", "max_steps=null").dir), weights(whole.dir))
    program, obs = torch.export.load(rlzoo.export(whole, "device=cuda")).module(), torch.randn(32, 4)
    action, _ = program({"obs": obs.cuda()}, torch.zeros(32, 0).cuda(), torch.zeros(32, 1, 2).double().cuda())
    assert action.tolist() == rlzoo.load(whole).act(obs.numpy(), greedy=True).tolist()
