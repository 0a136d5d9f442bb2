"""Choosing among GPUs. All but the last test only tell torch how many there are."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

import rlzoo
from rlzoo.assembly import compatibility, placement
from rlzoo.config.composition import typed
from rlzoo.runtime import distributed, gpus

from helpers import python


@pytest.fixture
def three_gpus(monkeypatch):
    """The last is the current one, as for a sweep's third job."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)


def placed(*overrides, images=True):
    config = typed(rlzoo.compose("env=cartpole", *overrides))
    learner = placement.learner_device(config)
    return str(learner), str(placement.actor_device(config, SimpleNamespace(device=learner, sees_images=images)))


@pytest.mark.parametrize(
    ("overrides", "images", "expected"),
    [
        ("device=auto", True, ("cuda:2", "cuda:2")),
        ("device=cuda:1", True, ("cuda:1", "cuda:1")),
        ("device=cuda:1", False, ("cuda:1", "cpu")),
        ("device=cuda:1 backend.device=cuda", False, ("cuda:1", "cuda:1")),
        ("device=cuda:1 backend.device=cuda:0", True, ("cuda:1", "cuda:0")),
        ("device=cpu backend.device=cuda:01", False, ("cpu", "cuda:1")),
    ],
)
def test_actors_follow_the_learners_gpu_unless_given_their_own(three_gpus, overrides, images, expected):
    assert placed(*overrides.split(), images=images) == expected


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("device=cuda:3", "^device=cuda:3 does not exist: 3 GPUs are visible, cuda:0 to cuda:2"),
        ("device=cuda:257", "3 GPUs are visible"),  # torch keeps a device's number in one byte
        ("backend.device=cuda:3", "^backend.device=cuda:3 does not exist"),
        ("backend.device=gpu", "backend.device"),
        ("backend=ray backend.gpus=1 backend.device=cuda:1", "Ray chooses"),
    ],
)
def test_a_gpu_that_cannot_be_had_is_refused(three_gpus, overrides, reason):
    with pytest.raises(rlzoo.ConfigError, match=reason):
        placed(*overrides.split())


def test_several_learners_are_not_put_on_one_gpu(three_gpus, monkeypatch):
    monkeypatch.setattr(distributed, "world_size", lambda: 2)
    assert placed("device=cuda") == ("cuda:2", "cuda:2")
    with pytest.raises(rlzoo.ConfigError, match="LOCAL_RANK"):
        placed("device=cuda:1")


@pytest.mark.parametrize(("visible", "shown"), [(None, "1"), ("4, 6,7", "6"), ("GPU-a,GPU-b", "GPU-b")])
def test_an_actor_process_is_shown_only_its_own_gpu(monkeypatch, visible, shown):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus.showing_only(torch.device("cuda:1")) == {"CUDA_VISIBLE_DEVICES": shown}
    assert gpus.showing_only(torch.device("cpu")) == {}


def test_a_run_is_built_with_its_named_gpu_as_the_current_one(three_gpus, monkeypatch):
    @contextmanager
    def make_current(device):
        current.append(str(device))
        try:
            yield
        finally:
            current.pop()

    def stop(config):
        raise rlzoo.ConfigError(f"built on {current}")

    current = []
    monkeypatch.setattr(torch.cuda, "device", make_current)
    monkeypatch.setattr(compatibility, "refusal", stop)  # the first thing that building asks
    with pytest.raises(rlzoo.ConfigError, match=r"built on \['cuda:1'\]"):
        rlzoo.train("env=cartpole", "device=cuda:1")
    assert not current


def test_hogwild_is_refused_on_a_numbered_gpu_too(three_gpus):
    assert "CPU" in compatibility.refusal(typed(rlzoo.compose("algo=a3c", "env=cartpole", "device=cuda:1")))


def test_loading_onto_a_gpu_that_is_not_there_is_refused(small_run):
    with pytest.raises(rlzoo.ConfigError, match=r"device=cuda:99 (needs a GPU|does not exist)"):
        rlzoo.load(small_run, "device=cuda:99")


ON_THE_SECOND_GPU = """
import sys, torch, rlzoo
on_gpu = ["device=cuda:1", "backend.device=cuda", "cuda_graphs=true", "checkpoint.background=true"]
run = rlzoo.train("algo=vtrace", "env=cartpole", "total_steps=2000", *on_gpu, *sys.argv[1:])
assert rlzoo.load(run, "device=cuda:1").policy.device == torch.device("cuda:1")
rlzoo.evaluate(run, "device=cuda:1", episodes=2)
assert [torch._C._cuda_hasPrimaryContext(number) for number in (0, 1)] == [False, True]
assert torch.cuda.current_device() == 0
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
@pytest.mark.parametrize("backend", ["backend=processes", "backend=inline", "backend.overflow=keep_latest"])
def test_a_run_on_the_second_gpu_never_touches_the_first(backend):
    assert "acting on cuda:1" in python("-c", ON_THE_SECOND_GPU, backend, fresh=True)
