"""Giving a render mode to the environment of a function that takes none."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv

E = TypeVar("E", bound=gymnasium.Env | VectorEnv)


def made_to_draw(make: Callable[[], E], render_mode: str | None) -> E:
    """Return what `make` returns, in `render_mode` if it has that mode.

    Many environments load their pictures, or hand the mode to an inner one, only in their constructor. So one that
    comes from a registered id is made again, while its id has that mode as its default.
    """
    env = make()
    first = _innermost(env)[0]
    if render_mode not in first.metadata.get("render_modes", ()):
        return env
    spec = gymnasium.registry.get(first.spec.id) if first.spec else None
    if spec and first.render_mode is None and _is_made_with_a_mode(first):
        env.close()
        gymnasium.registry[spec.id] = replace(spec, kwargs=spec.kwargs | {"render_mode": render_mode})
        try:
            env = make()
        finally:
            gymnasium.registry[spec.id] = spec
    for inner in _innermost(env):
        inner.render_mode = render_mode  # which the other environments read when they are asked to draw
    return env


def _innermost(env: gymnasium.Env | VectorEnv) -> list[gymnasium.Env | VectorEnv]:
    inner = env.unwrapped
    return [*(single.unwrapped for single in inner.envs), inner] if isinstance(inner, SyncVectorEnv) else [inner]


def _is_made_with_a_mode(env: gymnasium.Env | VectorEnv) -> bool:
    """A vector class hands its arguments on to the environments in it."""
    return isinstance(env, VectorEnv) or "render_mode" in inspect.signature(type(env)).parameters
