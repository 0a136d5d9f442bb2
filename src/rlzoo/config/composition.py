"""From overrides to a whole, checked config. The steps, in order:

1. `overrides` parses the lines into choices of options and values for keys.
2. `layers` merges the chosen options' files with what `tuning` has for the task. For a saved run, `reopening` takes
   its config in their place.
3. `checking` puts the schemas' defaults underneath and the values on top, and checks the result.
4. `needs` finds the overrides that could change nothing.
"""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rlzoo import schema
from rlzoo.config import reopening
from rlzoo.config.catalog import Catalog
from rlzoo.config.checking import checked, resolved
from rlzoo.config.env_factories import envs_of
from rlzoo.config.keywords import as_overrides
from rlzoo.config.layers import layered
from rlzoo.config.needs.check import idle_overrides
from rlzoo.config.objects import Objects
from rlzoo.config.overrides import Overrides, escaped
from rlzoo.config.resuming import AUTO
from rlzoo.config.run import RunConfig
from rlzoo.envs.games import option_for_atari_id
from rlzoo.errors import ConfigError

log = logging.getLogger(__name__)


def compose(
    *overrides: str,
    env: Any = None,
    encoder: Any = None,
    config: str | Path | None = None,
    config_dirs: Sequence[str | Path] = (),
    **keywords: Any,
) -> DictConfig:
    """Return the config that these overrides give on the command line, for `train`.

    Its layers, weakest first: the schemas, the groups' files, what is tuned for the learner and the kind of
    environment, the algorithm's file, what is tuned for curricula on that kind, the experiment, and the overrides. An
    experiment with `use_tuned: false` skips the tuned layers.

    `config` is a run's config.yaml, or its folder. Its settings then take the place of every layer but the overrides.
    The other arguments are as for `train`, which must be given any objects again.
    """
    objects = Objects.of(env, encoder)
    if env is not None and not objects.env:
        keywords["env"] = env
    lines = [*overrides, *as_overrides(keywords)]
    with objects.in_use():
        composed, idle = compose_with_idle_keys([*lines, *objects.overrides_beside(lines)], config_dirs, config)
    if idle:
        raise ConfigError(next(iter(idle.values())))
    return composed


def compose_with_idle_keys(
    lines: Sequence[str], config_dirs: Sequence[str | Path] = (), config_file: str | Path | None = None
) -> tuple[DictConfig, dict[str, str]]:
    """Return the config, and a reason for each override that has no effect in it. In a sweep, it may in another job."""
    overrides = Overrides.parse(lines)
    resume = overrides.get("resume")
    with Catalog(config_dirs).opened() as catalog:
        if config_file is not None:
            values = reopening.rerun(catalog, config_file, overrides)
            _drop_rescaling_for_beta(values, overrides)
        elif resume and resume != AUTO:
            values = reopening.resumed(catalog, str(resume), overrides)
        else:
            values = checked(layered(catalog, overrides), overrides)
            _drop_rescaling_for_beta(values, overrides)

    if game := option_for_atari_id(str(overrides.get("env.id"))):
        _warn_of_raw_frames(game)
    run = schema.parse(RunConfig, values)
    idle = idle_overrides(run, overrides, make_probe=lambda: envs_of(run)(1))

    config = OmegaConf.create(escaped(values))
    OmegaConf.set_struct(config, True)
    return config, idle


def typed(config: DictConfig) -> RunConfig:
    """Return the checked form of a config from `compose`, which may have been edited since."""
    as_edited = schema.parse(RunConfig, resolved(config))
    return schema.parse(RunConfig, as_edited.resolved())


def reopen(saved: dict[str, Any], overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()) -> RunConfig:
    """Return a checkpoint's config with overrides laid on it."""
    with Catalog(config_dirs).opened() as catalog:
        return schema.parse(RunConfig, reopening.overridden(catalog, saved, Overrides.parse(overrides)))


@cache  # a sweep composes each job several times
def _warn_of_raw_frames(game: str) -> None:
    log.warning("This id gives Atari's raw frames, which are slow to learn from. Use %s to preprocess them.", game)


def _drop_rescaling_for_beta(values: dict[str, Any], overrides: Overrides) -> None:
    """A Beta distribution always spans the actions' bounds, so a preset's `rescale_action` has nothing to do."""
    if values["network"].get("continuous") != "beta" or "rescale_action" not in values["preprocess"]:
        return
    was_chosen = "rescale_action" in overrides.choices.get("preprocess", [])
    if was_chosen or overrides.get("preprocess.rescale_action") is not None:
        raise ConfigError("preprocess.rescale_action has no effect here: it needs network.continuous=gaussian.")
    del values["preprocess"]["rescale_action"]
