"""Merging the files of a new run: the chosen options, what is tuned for its task, and its experiment."""

from contextlib import closing
from typing import Any

from rlzoo import registry
from rlzoo.config import tuning
from rlzoo.config.catalog import Catalog, Choices, Experiment
from rlzoo.config.checking import completed, resolved, without_other_parts_keys
from rlzoo.config.env_factories import build_envs
from rlzoo.config.hints import explaining_unknown_keys
from rlzoo.config.overrides import Overrides, merged
from rlzoo.config.run import NAMED_GROUPS, choose, schema_of
from rlzoo.environment import Envs
from rlzoo.levels import LevelFamily
from rlzoo.networks.config import NetworkConfig
from rlzoo.spaces import MASK, choice_counts


def layered(catalog: Catalog, overrides: Overrides) -> dict[str, Any]:
    """Return all that lies between the schemas' defaults and the overrides' values, with interpolations unresolved."""
    choices = catalog.checked_choices(overrides)
    inferred: dict[str, Any] = {"network": {}}  # settings that no file gives
    if _is_policy_without_file(catalog, choices.get("network")):
        inferred["network"]["name"] = choices.pop("network")

    # The defaults depend on the environment, so a draft comes first, only to make one.
    # It leaves out deletions, since what they delete may not be there yet.
    draft = completed(_chosen_files(catalog, choices), Overrides(overrides.choices, overrides.assignments()))
    with explaining_unknown_keys(draft):
        make_envs = build_envs(resolved(draft, "env"), resolved(draft, "preprocess"))
    with closing(make_envs(1)) as probe:
        kinds = tuning.kinds_of(make_envs.source, probe)
        if probe.own_size:
            inferred["num_envs"] = probe.own_size
        if _has_unused_mask(probe, draft["network"]):
            inferred["network"]["action_mask"] = MASK
    learner = draft["algo"].get("name")
    inferred["method"] = draft["method"] or _method_name(catalog, choices, learner)

    choices["kind"] = kinds[0]
    experiment = catalog.experiment(choices)
    if not experiment.use_tuned:
        return merged(_chosen_files(catalog, choices), inferred)

    algo_option = (experiment.choices | choices).get("algo")
    layers = catalog.load(choices | tuning.choice_for_learner(catalog, algo_option, learner, kinds))
    layers["curriculum"] = tuning.tuned_curriculum(catalog, layers["curriculum"], kinds[0])
    curriculum = choose("curriculum", resolved(draft, "curriculum"))
    if curriculum.part.needs_whole_episodes(curriculum.config) and isinstance(make_envs.source, LevelFamily):
        layers["unroll_length"] = max(layers["unroll_length"], make_envs.source.max_episode_steps or 0)
    layers = _with_experiment_on_top(catalog, layers, experiment, choices)
    layers = _with_choices_on_top(catalog, layers, choices)
    return merged(layers, inferred)


def _chosen_files(catalog: Catalog, choices: Choices) -> dict[str, Any]:
    return _with_choices_on_top(catalog, catalog.load(choices), choices)


def _with_choices_on_top(catalog: Catalog, layers: dict[str, Any], choices: Choices) -> dict[str, Any]:
    """Let the options that were chosen by name beat the other layers."""
    layers = dict(layers)
    if "preprocess" in choices:  # other layers may set these entries' values, but may not add entries of their own
        entries = catalog.load({"preprocess": choices["preprocess"]})["preprocess"]
        layers["preprocess"] = {key: layers["preprocess"][key] for key in entries}
    for group in ("network", "optimizer", "replay"):
        if group in choices:  # what the option itself sets was asked for
            layers[group] = merged(layers[group], catalog.load({group: choices[group]})[group])
    return layers


def _with_experiment_on_top(
    catalog: Catalog, layers: dict[str, Any], experiment: Experiment, choices: Choices
) -> dict[str, Any]:
    """Let an experiment beat what was tuned, as the same choices and values would on the command line."""
    own_choices = {group: option for group, option in experiment.choices.items() if group not in choices}
    layers = _with_choices_on_top(catalog, layers, own_choices)
    for group in own_choices.keys() & NAMED_GROUPS:
        layers[group] = without_other_parts_keys(group, layers[group])
    return merged(layers, experiment.values)


def _is_policy_without_file(catalog: Catalog, option: str | None) -> bool:
    """Return whether a network is a registered class without a file, which takes the kind's default settings."""
    if option not in registry.added_parts("network") or catalog.has(f"network/{option}"):
        return False
    return issubclass(schema_of(registry.lookup("network", str(option))), NetworkConfig)


def _has_unused_mask(probe: Envs, network: dict[str, Any]) -> bool:
    """Return whether the environment offers a mask of the customary name, to a network that has not been given one."""
    wants_mask = "action_mask" in network and network["action_mask"] is None
    return wants_mask and choice_counts(probe.action_space) is not None and probe.offers_mask()


def _method_name(catalog: Catalog, choices: Choices, learner: str) -> str:
    """Return a name such as a3c or ppo+rnd. An `algo` option that is a learner with an addition is spelt out."""
    options = catalog.options(choices)
    name = options["algo"]
    if name != learner and _additions(catalog.options({"algo": name})):
        name = learner
    return "+".join([name, *_additions(options)])


def _additions(options: Choices) -> list[str]:
    return [options[group] for group in ("intrinsic", "curriculum") if options[group] != "none"]
