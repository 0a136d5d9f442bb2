"""Starting a run: its folder, its process's settings and its trainer."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import DictConfig

from rlzoo import schema
from rlzoo.assembly import placement
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import compose, typed
from rlzoo.config.objects import Objects
from rlzoo.config.resuming import AUTO, check_resumable, with_saved_forms
from rlzoo.config.run import RunConfig
from rlzoo.errors import ConfigError
from rlzoo.monitoring.messages import logging_to
from rlzoo.runs import checkpoints
from rlzoo.runs.folder import RunFolder, fresh_directory, task_name
from rlzoo.runtime import distributed, machine
from rlzoo.runtime.seeds import Stream, derive, seeded_globals
from rlzoo.training.a3c import Supervisor
from rlzoo.training.callbacks import Callback, checked_callbacks
from rlzoo.training.launch import Launch
from rlzoo.training.signals import Signals

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """What `train` returns."""

    dir: Path
    summary: dict[str, Any]  # as in summary.json
    signal: str | None = None  # the name of any that came during the launch, even if the run finished

    def __fspath__(self) -> str:
        """Let a run stand wherever its folder can."""
        return str(self.dir)

    def _repr_html_(self) -> str:
        from rlzoo.reports import run_html  # only a notebook pays for its imports

        return run_html(self.dir, self.summary)


def train(
    *overrides: str | DictConfig,
    env: Any = None,
    encoder: Any = None,
    callbacks: Callback | Iterable[Callback] | None = None,
    config: str | Path | None = None,
    config_dirs: Sequence[str | Path] = (),
    **keywords: Any,
) -> Run:
    """Train with overrides as on the command line, or with a config from `compose`.

    Args:
        env: an option's name, or a class, factory or instance of a Gymnasium environment, or a factory of a VectorEnv.
        encoder: a function from the observation space to a module that gives [N, F] features, or such a module.
        callbacks: functions that are each called with the run's `Status` after every cycle.
        config: a run's config.yaml, whose settings take the place of the defaults.
        config_dirs: folders of your own options.
        keywords: further overrides, such as `total_steps=1e6`.
    """
    functions = checked_callbacks(callbacks)
    objects = Objects.of(env, encoder)
    lines = [item for item in overrides if isinstance(item, str)]
    only_objects = not (keywords or config or config_dirs or isinstance(env, str | dict))
    if len(lines) == len(overrides):
        given = {"env": objects.env or env, "encoder": objects.encoder}
        composed = compose(*lines, config=config, config_dirs=config_dirs, **given, **keywords)
    elif len(overrides) == 1 and isinstance(overrides[0], DictConfig) and only_objects:
        composed = overrides[0]
    else:
        raise ConfigError(
            "train takes overrides such as 'seed=1', or one config from compose. An environment is passed as env=."
        )
    settings = typed(composed)
    objects.check_used_by(settings.env, settings.encoder)
    with objects.in_use():
        return _train(settings, functions)


def _train(config: RunConfig, callbacks: list[Callback]) -> Run:
    signals = Signals()
    with signals.passing_on(), distributed.joined(), TemporaryDirectory() as scratch:
        retry = config.resume == AUTO
        if distributed.rank() == 0:
            config = _with_run_dir(config)
        config = distributed.all_gather(config)[0]
        if distributed.rank() == 0:
            folder = RunFolder(Path(config.run_dir or ""), resume=bool(config.resume), retry=retry, trust=config.trust)
            return _launch(config, folder, signals, callbacks)
        # The others keep the same logs, to count and stop alike, but where nobody sees them.
        quiet = replace(config, log=replace(config.log, console=False))
        run = _launch(quiet, RunFolder(Path(scratch), resume=False), signals, callbacks=[])
        return replace(run, dir=Path(config.run_dir or ""))


def _with_run_dir(config: RunConfig) -> RunConfig:
    """Settle a run's folder, and whether `resume=auto` goes on from it."""
    if config.resume == AUTO:
        if not config.run_dir:
            raise ConfigError("resume=auto needs a run_dir, where it looks for the run to continue.")
        if found := checkpoints.newest(Path(config.run_dir).expanduser()):
            saved = checkpoints.read(found, lazily=True)["config"]
            wanted = with_saved_forms(saved, config.resolved())
            check_resumable(saved, wanted)
            config = schema.parse(RunConfig, wanted)
        config = replace(config, resume=config.run_dir if found else None)
    run_dir = Path(config.resume or config.run_dir or _default_dir(config))
    return replace(config, run_dir=str(run_dir.expanduser().absolute()))


def _launch(config: RunConfig, folder: RunFolder, signals: Signals, callbacks: list[Callback]) -> Run:
    launch = None
    try:
        with (
            signals.listening(),
            logging_to(folder.path, console=config.log.console),
            seeded_globals(int(derive(config.seed, Stream.LEARNER)[0])),
            machine.torch_threads(1),  # the optimiser and the backend divide the cores between their own threads
            placement.on_learners_gpu(config),
            machine.gpu_kernels(deterministic=config.deterministic),
            machine.naming_memory_errors(),
            ExitStack() as resources,
        ):
            log.info("Training %s on %s in %s", config.method, task_name(config.env), folder.path)
            trainer = resources.enter_context(closing(build_trainer(config)))
            if trainer.collector.learns_in_workers:
                trainer = Supervisor(trainer, config)
            launch = Launch(config, folder, trainer, signals, callbacks)
            summary = resources.enter_context(closing(launch)).run()
        return Run(folder.path, summary, launch.agreement.signal or signals.received)
    except BaseException as error:
        refused = launch is None or (isinstance(error, ConfigError) and not launch.progress.updates)
        if refused and not config.resume:
            folder.clear()
        raise
    finally:
        folder.close()


def _default_dir(config: RunConfig) -> Path:
    label = f"{config.method}_{task_name(config.env)}"
    return fresh_directory(re.sub(r"[^\w-]", "-", re.sub("[<>]", "", label)))
