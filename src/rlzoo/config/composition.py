"""From overrides to a whole, checked config."""

import copy
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import reduce
from operator import getitem, methodcaller
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlzoo import registry, schema
from rlzoo.config.catalog import Catalog, Experiment
from rlzoo.config.env_factories import build_envs, envs_of
from rlzoo.config.needs.check import idle_overrides
from rlzoo.config.overrides import Overrides, escaped, merged
from rlzoo.config.resuming import AUTO, check_resumable, with_moved_files
from rlzoo.config.run import NAMED_GROUPS, RunConfig, choose, schema_of
from rlzoo.config.trust import check_trusted
from rlzoo.environment import Envs, MakeEnvs
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily
from rlzoo.networks.config import NetworkConfig
from rlzoo.runs import checkpoints
from rlzoo.spaces import MASK, choice_counts, image_layout

KINDS_OF_SPACES = ("pixel_control", "pixels", "control", "vectors")
_IDENTITY: dict[str, Callable[[Any], Any]] = {"env": methodcaller("get", "name"), "preprocess": set}


def compose(*overrides: str, config_dirs: Sequence[str | Path] = ()) -> DictConfig:
    """Return the config that these overrides give on the command line, for `train`.

    Its layers, weakest first: the schemas, the groups' files, what is tuned for the learner and the kind of
    environment, the algorithm's file, what is tuned for curricula on that kind, the experiment, and the overrides. An
    experiment with `use_tuned: false` skips the tuned layers.
    """
    config, idle = compose_with_idle_keys(overrides, config_dirs)
    if idle:
        raise ConfigError(next(iter(idle.values())))
    return config


def compose_with_idle_keys(
    overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()
) -> tuple[DictConfig, dict[str, str]]:
    """Return the config, and why each override that cannot act in it cannot. In a sweep, it may act in another job."""
    parsed = Overrides.parse(overrides)
    with Catalog(config_dirs).opened() as catalog:
        if (resume := parsed.get("resume")) and resume != AUTO:
            values = _resumed(catalog, parsed, str(resume))
        else:
            values = _without_rescaling_for_beta(_finish(_layered(catalog, parsed), parsed), parsed)
    run = schema.parse(RunConfig, values)
    idle = idle_overrides(run, parsed, lambda: envs_of(run)(1))
    config = OmegaConf.create(escaped(values))
    OmegaConf.set_struct(config, True)
    return config, idle


def _without_rescaling_for_beta(values: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """A Beta distribution always spans the actions' bounds, so a preset's `rescale_action` has nothing to do."""
    if values["network"].get("continuous") != "beta" or values["preprocess"].pop("rescale_action", None) is None:
        return values
    chosen = overrides.choices.get("preprocess", [])
    if "rescale_action" in chosen or overrides.get("preprocess.rescale_action") is not None:
        raise ConfigError("preprocess.rescale_action has no effect here: it needs network.continuous=gaussian.")
    return values


def typed(config: DictConfig) -> RunConfig:
    """Return the checked form of a config from `compose`, which may have been edited since."""
    return schema.parse(RunConfig, schema.parse(RunConfig, _resolved(config)).resolved())


def reopen(saved: dict[str, Any], overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()) -> RunConfig:
    """Return a checkpoint's config with overrides laid on it."""
    with Catalog(config_dirs).opened() as catalog:
        return schema.parse(RunConfig, _overridden(catalog, saved, Overrides.parse(overrides)))


def _layered(catalog: Catalog, overrides: Overrides) -> dict[str, Any]:
    choices = catalog.checked_choices(overrides)
    own_network = {"name": choices.pop("network")} if _is_bare_policy(catalog, choices.get("network")) else {}
    # A first pass, only to meet the environment. What is to be deleted may not be there yet.
    additions = replace(overrides, values=[item for item in overrides.values if not item.is_delete()])
    draft = _filled(_load(catalog, choices), additions)
    settings = OmegaConf.create(draft)
    make_envs = build_envs(_resolved(settings, "env"), _resolved(settings, "preprocess"))
    with closing(make_envs(1)) as probe:
        kinds, found = _kinds(make_envs.source, probe), _masking(probe, draft["network"])
    found["network"] = found.get("network", {}) | own_network
    found["method"] = draft["method"] or _method(catalog, catalog.options(choices), draft["algo"].get("name"))
    choices["kind"] = kinds[0]
    experiment = catalog.experiment(choices)
    if not experiment.use_tuned:
        return merged(_load(catalog, choices), found)
    option = (experiment.choices | choices).get("algo")
    layers = catalog.load(choices | _tuned_learner(catalog, option, draft["algo"].get("name"), kinds))
    layers["curriculum"] = _tuned_curriculum(catalog, layers["curriculum"], kinds[0])
    part, own = choose("curriculum", _resolved(settings, "curriculum"))
    if part.needs_whole_episodes(own) and isinstance(make_envs.source, LevelFamily):
        layers["unroll_length"] = max(layers["unroll_length"], make_envs.source.max_episode_steps or 0)
    layers = _with_experiment(catalog, layers, experiment, choices)
    return merged(_with_choices(catalog, layers, choices), found)


def _is_bare_policy(catalog: Catalog, option: str | None) -> bool:
    """Return whether a network is a registered class without a file, which takes the kind's default settings."""
    if option not in registry.added_parts("network") or catalog.has(f"network/{option}"):
        return False
    return issubclass(schema_of(registry.lookup("network", str(option))), NetworkConfig)


def _with_experiment(
    catalog: Catalog, layers: dict[str, Any], experiment: Experiment, choices: dict[str, Any]
) -> dict[str, Any]:
    """Let an experiment beat what was tuned, as the same choices and values would on the command line."""
    own_choices = {group: option for group, option in experiment.choices.items() if group not in choices}
    layers = _with_choices(catalog, layers, own_choices)
    for group in own_choices.keys() & NAMED_GROUPS:
        layers[group] = _without_others_keys(group, layers[group])
    return merged(layers, experiment.values)


def _tuned_learner(catalog: Catalog, option: str | None, learner: str, kinds: list[str]) -> dict[str, str]:
    """Choose a tuned file. Without one of its own, a composition or a subclass takes that of its learner."""
    learners = {part: name for name, part in registry.parts("algo").items()}
    names = [option, *(learners[part] for part in registry.lookup("algo", learner).__mro__ if part in learners)]
    # A level family's episodes and budget are far from those of other tasks with the same spaces, so what the learner
    # has for the family comes before what the composition has for the spaces.
    files = [f"{name}/{kind}" for kind in kinds if kind not in KINDS_OF_SPACES for name in names]
    files += [f"{name}/{kind}" for name in names for kind in kinds]
    return next(({"tuned": file} for file in files if catalog.has(f"tuned/{file}")), {})


def _tuned_curriculum(catalog: Catalog, curriculum: dict[str, Any], kind: str) -> dict[str, Any]:
    """Lay a kind's tuning on those sections that the curriculum has: tuning an editor must not add one."""
    if not catalog.has(f"tuned/curricula/{kind}"):
        return curriculum
    sections = catalog.load({"tuned": f"curricula/{kind}"})["curriculum"].items()
    return merged(curriculum, {key: x for key, x in sections if isinstance(curriculum.get(key), dict)})


def _load(catalog: Catalog, choices: dict[str, Any]) -> dict[str, Any]:
    return _with_choices(catalog, catalog.load(choices), choices)


def _with_choices(catalog: Catalog, layers: dict[str, Any], choices: dict[str, Any]) -> dict[str, Any]:
    """Let the options that were chosen by name beat the other layers."""
    layers = dict(layers)
    if "preprocess" in choices:  # other layers may set these entries' values, but may not add entries of their own
        chosen = catalog.load({"preprocess": choices["preprocess"]})["preprocess"]
        layers["preprocess"] = {key: layers["preprocess"][key] for key in chosen}
    for group in {"network", "optimizer", "replay"} & choices.keys():  # what the option itself sets was asked for
        layers[group] = merged(layers[group], catalog.load({group: choices[group]})[group])
    return layers


def _method(catalog: Catalog, options: dict[str, str], learner: str) -> str:
    """Return a name such as a3c or ppo+rnd. An `algo` option that is a learner with an addition is spelt out."""

    def additions(chosen: dict[str, str]) -> list[str]:
        return [chosen[group] for group in ("intrinsic", "curriculum") if chosen[group] != "none"]

    spelt_out = options["algo"] != learner and additions(catalog.options({"algo": options["algo"]}))
    return "+".join([learner if spelt_out else options["algo"], *additions(options)])


def _kinds(source: MakeEnvs, probe: Envs) -> list[str]:
    """Return the kinds that an environment is of, the most particular first."""
    own, continuous = [kind] if (kind := getattr(source, "kind", None)) else [], isinstance(probe.action_space, Box)
    if any(image_layout(space) for space in probe.obs_spaces.values()):
        return own + (["pixel_control", "pixels"] if continuous else ["pixels"])
    return own + (["control", "vectors"] if continuous else ["vectors"])


def _masking(probe: Envs, network: dict[str, Any]) -> dict[str, Any]:
    """Return the setting that honours a mask which has the customary name."""
    offered = network.get(MASK, "") is None and choice_counts(probe.action_space) is not None and probe.offers_mask()
    return {"network": {"action_mask": MASK}} if offered else {}


def _resumed(catalog: Catalog, overrides: Overrides, source: str) -> dict[str, Any]:
    if Path(source).expanduser().is_file():
        raise ConfigError(f"resume takes a run's folder. To start from the weights in one file, use init_from={source}")
    file = checkpoints.find(source)
    saved = with_moved_files(checkpoints.read(file, lazily=True)["config"], file)
    values = _overridden(catalog, saved | {"run_dir": None}, overrides)
    if values["run_dir"] and Path(values["run_dir"]).expanduser().resolve() != Path(source).expanduser().resolve():
        raise ConfigError("A resumed run stays in its folder. To branch from it in another run_dir, use init_from.")
    check_resumable(saved, values)
    if (address := values["backend"].get("address")) and not (overrides.get("backend.address") or values["trust"]):
        raise ConfigError(
            f"This run's config would join the cluster at {address}, whose answers can run code here. "
            "Name backend.address yourself, or add trust=true."
        )
    return values | {"run_dir": source}


def _overridden(catalog: Catalog, saved: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    values, choices = escaped(saved) | {"trust": False}, catalog.checked_choices(overrides)
    if "experiment" in choices:
        raise ConfigError("A saved run already holds its settings, so experiment= cannot be applied to it.")
    for group, option in choices.items():
        chosen = catalog.load({group: option})[group]
        # A choice keeps the saved settings that still apply, unless it is another environment or other entries.
        identity = _IDENTITY.get(group, bool)
        keeps = identity(chosen) == identity(values[group]) and not _is_unregistered(group, values)
        values[group] = merged(values[group], chosen) if keeps else chosen
    for group in NAMED_GROUPS:
        if _is_unregistered(group, values) and not overrides.get(f"{group}.name"):
            raise ConfigError(
                f"Unknown {group} '{values[group].get('name')}' in this run's config. "
                "Install its plugin, or in Python import the module that registers it first."
            )
    values = _finish(values, overrides)
    check_trusted(saved, values)
    return values


def _is_unregistered(group: str, values: dict[str, Any]) -> bool:
    return group in NAMED_GROUPS and values[group].get("name") not in registry.parts(group)


def _finish(layers: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    values = schema.parse(RunConfig, _resolved(OmegaConf.create(_filled(layers, overrides)))).resolved()
    # Only for the overrides: one that makes a rate constant must not be refused for the span that was tuned.
    for *path, key in (item.key_or_group.split(".") for item in overrides.values if not item.is_delete()):
        shapes_a_schedule = path and path[-1].endswith("schedule") and key != "shape"
        if shapes_a_schedule and reduce(getitem, path, values).get("shape") == "constant":
            raise ConfigError(f"{'.'.join(path)}.{key} has no effect while its shape is constant. Set a shape.")
    return values


def _filled(layers: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Return the layers with the schemas' defaults under them, for interpolations, and the overrides on top."""
    values = merged(schema.defaults(RunConfig), copy.deepcopy(layers))
    for group in NAMED_GROUPS:
        if "name" not in values[group]:
            raise ConfigError(f"The file of the chosen {group} must say which part it is for, under `name`.")
        if group in overrides.choices:
            values[group] = _without_others_keys(group, values[group])
        part = registry.lookup(group, overrides.get(f"{group}.name") or values[group].get("name"))
        values[group] = merged(schema.defaults(schema_of(part)), values[group])
    for key in (item.key_or_group for item in overrides.values if item.key_or_group not in schema.keys(RunConfig)):
        if homes := [f"{group}.{key}" for group in NAMED_GROUPS if key in values[group]]:
            raise ConfigError(f"Unknown key '{key}'. Did you mean '{homes[0]}'?")
    overrides.apply(values)
    return values


def _without_others_keys(group: str, values: dict[str, Any]) -> dict[str, Any]:
    """Drop what weaker layers set for a part that has been swapped out, such as a capacity under replay=none."""
    own = schema.keys(schema_of(registry.lookup(group, values.get("name", ""))))
    others = {key for part in registry.parts(group).values() for key in schema.keys(schema_of(part))}
    return {key: value for key, value in values.items() if key in own or key not in others}


def _resolved(config: DictConfig, group: str | None = None) -> Any:
    try:
        return OmegaConf.to_container(config[group] if group else config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
