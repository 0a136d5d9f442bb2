"""Choosing among the files of conf/tuned, by the learner and the kind of environment."""

from typing import Any

from rlzoo import registry
from rlzoo.config.catalog import Catalog, Choices
from rlzoo.config.overrides import merged
from rlzoo.environment import Envs, MakeEnvs
from rlzoo.spaces import has_continuous_part, image_layout
from rlzoo.spaces.text import encoded_text_space

# The other kinds are environments' own.
KINDS_OF_SPACES = ("mission_control", "missions", "pixel_control", "pixels", "control", "vectors")


def kinds_of(source: MakeEnvs, probe: Envs) -> list[str]:
    """Return the kinds that an environment is of, the most particular first."""
    has_images = any(image_layout(space) for space in probe.obs_spaces.values())
    kinds = []
    if family_kind := getattr(source, "kind", None):
        kinds.append(family_kind)
    is_continuous = has_continuous_part(probe.action_space)
    if has_images and encoded_text_space() in probe.obs_spaces.values():
        kinds.append("mission_control" if is_continuous else "missions")
    if is_continuous:
        kinds.append("pixel_control" if has_images else "control")
    kinds.append("pixels" if has_images else "vectors")
    return kinds


def choice_for_learner(catalog: Catalog, algo_option: str | None, learner: str, kinds: list[str]) -> Choices:
    """Return the choice of a `tuned` file, which is empty if none fits.

    An `algo` option without files of its own takes its learner's, and a subclass takes those of its base.
    """
    name_of = {part: name for name, part in registry.parts("algo").items()}
    ancestors = [name_of[part] for part in registry.lookup("algo", learner).__mro__ if part in name_of]
    names = [algo_option, *ancestors]
    # A level family's episodes and budget are far from those of other tasks with the same spaces, so what the learner
    # has for the family comes before what the option has for the spaces.
    candidates = [f"{name}/{kind}" for kind in kinds if kind not in KINDS_OF_SPACES for name in names]
    candidates += [f"{name}/{kind}" for name in names for kind in kinds]
    for candidate in candidates:
        if catalog.has(f"tuned/{candidate}"):
            return {"tuned": candidate}
    return {}


def tuned_curriculum(catalog: Catalog, curriculum: dict[str, Any], kind: str) -> dict[str, Any]:
    """Lay a kind's tuning on those sections that the curriculum has: tuning an editor must not add one."""
    if not catalog.has(f"tuned/curricula/{kind}"):
        return curriculum
    tuned = catalog.load({"tuned": f"curricula/{kind}"})["curriculum"]
    present = {key: section for key, section in tuned.items() if isinstance(curriculum.get(key), dict)}
    return merged(curriculum, present)
