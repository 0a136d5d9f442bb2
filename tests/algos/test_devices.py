from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import rlzoo
from rlzoo.algos.augmentations import AUGMENTATIONS
from rlzoo.assembly import placement
from rlzoo.assembly.build import build_player
from rlzoo.backends.fused_play import FusedPlay
from rlzoo.config.composition import typed
from rlzoo.networks.policy import Policy
from rlzoo.runtime.capturing import captured
from rlzoo.runtime.capturing.arguments import mapped
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.runtime.capturing.cuda_graphs import WARM_UP_PASSES

from helpers import ALGOS, assert_equal, episodes, learn, toy, trainer_for, weights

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
    update_on_meta(*f"algo={algo}".split(), *SMALL, *TASKS[task])


BEACON = [*toy("Beacon"), "network.image_layers=[8]"]


@pytest.mark.parametrize(
    "algo", ["mixreg", "acktr", *(f"ucb_drac algo.augmentations=[{name}]" for name in AUGMENTATIONS)]
)
def test_an_update_with_random_changes_runs_on_the_meta_device(algo):
    update_on_meta(*f"algo={algo}".split(), *SMALL, *BEACON, "algo.epochs=1", "algo.minibatches=1", "backend=inline")


def update_on_meta(*overrides):
    overrides = [*overrides, "device=cpu"]
    with trainer_for(*overrides) as trainer:
        batch = trainer.collector.collect().to(torch.device("meta"))
        player = learner_on("meta", overrides, trainer)
        seen = player._captured_reward(batch.without_finals()) if player._captured_reward else None
        seen = player.transforms.fit(batch) if seen is None else replace(batch, reward=seen)
        player.optimizer.study(player.policy, seen)
        metrics = player.algorithm.update(seen) | player.transforms.learn(seen)
        player._fit_policy(batch.acted_obs)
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
    **{algo: [f"algo={algo}", *BEACON] for algo in ("ucb_drac", "mixreg", "acktr")},
}


class OnlyOnTheDevice(TorchDispatchMode):
    """A graph cannot hold a copy from the host, and would not repeat work that is done there."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), f"{func} uses the host"
        return result


@pytest.fixture
def meta_graphs(monkeypatch):
    """Run each would-be graph with all its arguments on the meta device. Return the names of the functions."""
    names = set()

    def graph(function, _pool):
        def run(args, _tensors):
            names.add(getattr(function, "func", function).__name__)
            on_device = mapped(args, lambda tensor: torch.empty_like(tensor, device="meta"))
            with OnlyOnTheDevice():
                return function(*on_device)

        return run

    monkeypatch.setattr(captured, "Graph", graph)
    monkeypatch.setattr(placement, "capture_for", lambda _c, _p, device, _n: Capture(cuda_graphs=device.type == "meta"))
    return names


ONE_STEP = ["algo.epochs=1", "algo.minibatches=1"]
EVERY_PART = {"_whole_step", "_estimate", "_fitted_reward", "fit"}
ON_META = {
    "schedules": ([*GRAPHED["schedules"], *ONE_STEP], {"_whole_step", "_estimate"}),
    "popart": (["algo=ppo", "env=pendulum", "algo.popart=true", "network.continuous=beta", *ONE_STEP], EVERY_PART),
    "rnd": (["algo=a2c", "env=cartpole", "intrinsic=rnd", "intrinsic.epochs=1"], {"_whole_step", "_estimate"}),
    "vtrace": (GRAPHED["vtrace-control"], {"_whole_step"}),
    "acer": (GRAPHED["acer-control"], {"_whole_step"}),
    "masks": (GRAPHED["masks"], {"_whole_step"}),
    "composite": (GRAPHED["composite"], {"_whole_step"}),
    "images": ([*GRAPHED["ucb_drac"], "algo.augmentations=[crop]", *ONE_STEP], {"_whole_step"}),
    "acktr": (GRAPHED["acktr"], {"_compute"}),
}


@pytest.mark.parametrize("case", ON_META)
def test_a_learners_graphs_leave_the_host_alone(case, meta_graphs):
    words, graphed = ON_META[case]
    update_on_meta(*SMALL, *words, "backend=inline")
    assert meta_graphs >= graphed


@pytest.mark.parametrize("task", [["env=cartpole"], TASKS["gru"]])
def test_a_graph_of_acting_and_simulating_leaves_the_host_alone(task, meta_graphs):
    with trainer_for("algo=ppo", *SMALL, *task, "backend=inline", "device=cpu") as trainer:
        (actor,) = trainer.collector.actors
        actor.start(0)
        policy = actor.job.policy.for_acting(torch.device("meta"))
        fused = FusedPlay(policy, actor.envs, 2, Capture(cuda_graphs=True))
        noise = torch.zeros(2, 8, *policy.noise_shape, device="meta")
        with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):  # the states, once all is played
            fused.play(policy.initial_state(8), noise)
    assert meta_graphs == {"_take_steps"}


@needs_gpu
@pytest.mark.parametrize("task", [["env=cartpole", "env.max_episode_steps=12"], TASKS["gru"]])
@pytest.mark.parametrize("length", [6, 24])
def test_a_graph_of_acting_and_simulating_plays_the_same_episodes(task, length):
    words = ["algo=ppo", *SMALL, *task, "device=cuda", "backend.device=cuda", "precision=fp64"]
    words += [f"unroll_length={length}", f"total_steps={8 * 8 * length}"]
    plain, graphed = (rlzoo.train(*words, cuda_graphs=flag).dir for flag in (False, True))
    torch.testing.assert_close(episodes(graphed), episodes(plain))
    torch.testing.assert_close(weights(graphed), weights(plain))


@needs_gpu
@pytest.mark.parametrize("case", GRAPHED)
def test_cuda_graphs_change_nothing_that_is_learnt(case):
    on_gpu = ["device=cuda", "backend.device=cuda", "precision=fp64", "deterministic=true", "total_steps=384"]
    plain, graphed = (
        weights(rlzoo.train(*SMALL, *GRAPHED[case], *on_gpu, f"cuda_graphs={flag}").dir) for flag in (False, True)
    )
    torch.testing.assert_close(graphed, plain)


@needs_gpu
@pytest.mark.parametrize("algo", ALGOS)
def test_with_graphs_a_learners_later_steps_run_none_of_the_networks_python(algo):
    on_gpu = ["device=cuda", "cuda_graphs=auto"]
    with trainer_for(f"algo={algo}", "env=cartpole", *on_gpu, "replay=none", "unroll_length=8") as trainer:
        for _ in range(WARM_UP_PASSES + 1):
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
