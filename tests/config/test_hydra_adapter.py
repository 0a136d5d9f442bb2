"""The adapter leans on Hydra's internals. These tests fail if they change, or if another module starts to use them."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import hydra
import pytest
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository, IConfigRepository
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

import rlzoo
from rlzoo.config import hydra_adapter
from rlzoo.config.catalog import BUILT_IN, Catalog
from rlzoo.sweeps.grid import grid

INTERNALS = re.compile(
    r"hydra\._internal|hydra\.core\.(config_store|global_hydra|hydra_config|plugins|singleton|utils)"
    r"|from hydra import|^import hydra",
    re.MULTILINE,
)


def test_no_other_module_uses_hydras_internals():
    modules = Path(rlzoo.__file__).parent.rglob("*.py")
    assert [path.name for path in modules if INTERNALS.search(path.read_text("utf-8"))] == ["hydra_adapter.py"]


@pytest.mark.parametrize(
    "choices",
    [
        ["env=cartpole"],
        ["env=pendulum", "algo=rnd", "kind=control", "tuned=rnd/control", "preprocess=[control,flatten]"],
        ["env=maze", "experiment=maze25_repaired", "optimizer=sgd"],
    ],
    ids=" ".join,
)
def test_composing_gives_what_hydras_public_function_gives(choices):
    with hydra.initialize_config_dir(str(BUILT_IN), version_base="1.3"):
        expected = hydra.compose("config", choices, return_hydra_config=True)
    options = {group: option for group, option in expected.hydra.runtime.choices.items() if "hydra/" not in group}
    values = {key: value for key, value in OmegaConf.to_container(expected).items() if key != "hydra"}
    with Catalog().opened() as catalog:
        for _ in range(2):  # the second is from parsed files, which the first must have left as they were
            composed = hydra_adapter.compose(catalog, choices)
            assert composed.values == values
            assert composed.options == options


@pytest.mark.parametrize(
    ("own", "base"), [(hydra_adapter._Repository, ConfigRepository), (hydra_adapter.SweepLoader, ConfigLoaderImpl)]
)
def test_each_overriding_method_still_has_its_counterpart(own, base):
    additions = {"__init__", "sweep_config", "job_config", "run_jobs"}
    for name, method in vars(own).items():
        if inspect.isfunction(method) and name not in additions:
            parameters = [key for key in inspect.signature(method).parameters if key not in ("args", "kwargs")]
            assert list(inspect.signature(getattr(base, name)).parameters)[: len(parameters)] == parameters


def test_hydra_has_no_further_way_to_look_up_an_option():
    """The adapter's repository has no sources, so a lookup that it does not override would find nothing."""
    never_asked = {"get_schema_source", "initialize_sources", "get_sources"}
    assert IConfigRepository.__abstractmethods__ - never_asked <= vars(hydra_adapter._Repository).keys()


def test_a_grid_has_the_jobs_that_hydra_runs_in_its_order():
    lines = ["a=1,2", "b='x y'", "c=range(2)"]
    completed = []
    ran = []
    with hydra_adapter.hydra_set_up():
        loader = hydra_adapter.SweepLoader([], lambda _, job_lines: completed.append(job_lines))
        loader.run_jobs(
            lambda _: ran.append(list(hydra_adapter.running_job_settings().overrides.task)),
            [*lines, "hydra.sweep.dir=sweep"],
        )
    assert ran == grid(lines) == [[f"a={a}", "b='x y'", f"c={c}"] for a in (1, 2) for c in (0, 1)]
    assert all(job in completed for job in ran)


def test_a_plugins_defaults_are_changed_only_for_a_while():
    def batch_size():
        return hydra_adapter.SweepLoader([], print).sweep_config([]).hydra.sweeper.max_batch_size

    with hydra_adapter.hydra_set_up():
        with hydra_adapter.plugin_defaults({("sweeper", "basic"): {"max_batch_size": 3}}):
            assert batch_size() == 3
        assert batch_size() is None


def test_composing_and_another_hydra_application_leave_each_other_alone(monkeypatch):
    @dataclass
    class Theirs:
        own: int = 1

    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    monkeypatch.setattr(version.VersionBase.instance(), "version_base", version.getbase())
    store.store("config", Theirs)
    store.store("acer", Theirs, group="algo")
    with hydra.initialize(version_base="1.2"):
        assert rlzoo.compose("algo=acer", "env=deep_sea", "optimizer=ftrl").algo.name == "acer"
        assert hydra.compose("config") == {"own": 1}
        assert hydra.compose(overrides=["+algo=acer"]) == {"algo": {"own": 1}}
        assert str(version.getbase()) == "1.2"
