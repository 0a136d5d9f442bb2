"""From a config to factories of its environments, and of their tests."""

import logging
from contextlib import closing
from typing import Any

import gymnasium

from rlzoo.config.objects import env_labelled, is_label
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig, choose, choose_entries
from rlzoo.environment import EnvSource, MakeEnvs
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.atari.source import Atari
from rlzoo.envs.gym import Gym
from rlzoo.envs.gym_factory import as_factory
from rlzoo.envs.wrapper import Wrapped, Wrapper
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily
from rlzoo.networks.acting import Acting
from rlzoo.networks.preprocess import NormalizeObs, RescaleAction
from rlzoo.transforms.transform import Transform

log = logging.getLogger(__name__)


def build_envs(env: dict[str, Any], preprocess: dict[str, Any], mask: str | None = None) -> Wrapped:
    """Return a factory of the environments that `env` describes, inside the wrappers among `preprocess`."""
    part, env_config = choose("env", env)
    entries = choose_entries(preprocess)
    for key, entry in entries.items():
        if not issubclass(entry.part, Wrapper | Transform | AtariFrames | NormalizeObs | RescaleAction):
            raise ConfigError(f"preprocess.{key} must be a Wrapper or a Transform. {entry.part.__name__} is neither.")
    frames = find_entry(preprocess, AtariFrames)
    if issubclass(part, Atari):
        if not frames:
            raise ConfigError("Atari games need the `atari` entry. Put yours after it: 'preprocess=[atari,NAME]'.")
        source = part(env_config, frames)
    elif frames:
        raise ConfigError(f"preprocess.atari is for games chosen by name, such as env=pong, not env={env['name']}.")
    elif issubclass(part, gymnasium.Env):
        source = Gym(env_config, as_factory(part))
        source.kind = getattr(part, "rlzoo_kind", None)
    elif part is Gym and is_label(env_config.id):
        source = Gym(env_config, env_labelled(env_config.id))
    else:
        source = part(env_config)
    wrappers = [entry for entry in entries.values() if issubclass(entry.part, Wrapper)]
    return Wrapped(source, wrappers, mask and mask.strip("/"))


def envs_of(config: RunConfig, env: dict[str, Any] | None = None) -> Wrapped:
    """Return the factory of a run's environments, or of others with the same preprocessing and mask."""
    return build_envs(env or config.env, config.preprocess, config.network.get("action_mask"))


def build_tests(
    config: RunConfig, env: dict[str, Any], levels: list[str] | str | None, policy: Acting
) -> dict[str, Wrapped]:
    """Return factories of `env`, under the name "", and of its zero-shot tests. Each is tried now, not hours later."""
    source = envs_of(config, env).source
    if isinstance(source, EnvSource):
        env = merged(env, source.when_tested())
    tests = {"": envs_of(config, env)}
    if env != config.env and not _fits(tests[""], policy):
        raise ConfigError("test.env changes the observations' shapes or the actions, so the policy cannot play it.")
    names = [levels] if isinstance(levels, str) else levels
    family = tests[""].source
    if not isinstance(family, LevelFamily):
        if names:
            raise ConfigError(f"env={env['name']} has no test levels.")
        return tests
    for name, changes in family.tests(names).items():
        make_envs = envs_of(config, merged(env, changes))
        if _fits(make_envs, policy):
            tests[name] = make_envs
        elif names:
            raise ConfigError(f"The policy cannot play {name}, whose observations have another shape.")
        else:
            log.info("The test %s is left out: its observations have another shape.", name)
    return tests


def require_fit(make_envs: MakeEnvs, policy: Acting) -> None:
    if not _fits(make_envs, policy):
        raise ConfigError(
            f"The agent cannot play this environment. It sees {policy.acting_spaces} and acts in {policy.action_space}."
        )


def _fits(make_envs: MakeEnvs, policy: Acting) -> bool:
    with closing(make_envs(1)) as probe:
        shapes = {name: space.shape for name, space in probe.obs_spaces.items()}
        same = all(shapes.get(name) == space.shape for name, space in policy.acting_spaces.items())
        return same and probe.action_space == policy.action_space


def find_entry(preprocess: dict[str, Any], part: type) -> Any:
    """Return the settings of the one entry of this class, or None."""
    found = {key: entry.config for key, entry in choose_entries(preprocess).items() if entry.part is part}
    if len(found) > 1:
        raise ConfigError(f"preprocess can hold only one of {' and '.join(found)}.")
    return next(iter(found.values()), None)
