"""Making Gymnasium environments from whatever a user has: a class, a function, or one instance."""

import inspect
import pickle
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.utils import EzPickle
from gymnasium.vector import VectorEnv

from rlzoo.errors import ConfigError

AnyEnv = gymnasium.Env | VectorEnv

USE_A_FUNCTION = "Pass a function that makes one, as in env=lambda: gymnasium.make(...)."


@dataclass(frozen=True)
class EnvFactory:
    function: Callable[..., AnyEnv]
    name: str

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.function).parameters

    def __call__(self, **kwargs: Any) -> AnyEnv:
        draws = "render_mode" in kwargs and not self.takes("render_mode")
        render_mode = kwargs.pop("render_mode") if draws else None
        env = self.function(**kwargs)
        if not isinstance(env, AnyEnv):
            raise ConfigError(f"{self.name} must return a gymnasium.Env or a VectorEnv, not {_type_name(env)}.")
        if render_mode in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = render_mode  # which environments read when they are asked to draw
        return env

    def describe(self) -> str:
        """Return a name by which reports tell this task from others. A function's own name may say nothing."""
        if isinstance(self.function, type) or self.takes("num_envs") or _needs_arguments(self.function):
            return self.name
        with closing(self()) as env:
            task = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
        return task if self.name in ("lambda", type(env).__name__) else f"{task} from {self.name}"


def as_factory(env: Any) -> EnvFactory:
    if isinstance(env, EnvFactory):
        return env
    if isinstance(env, VectorEnv):
        raise ConfigError(
            "A VectorEnv cannot be shared between actors and tests, which each need their own. "
            "Pass a function that makes it, as in env=lambda: gymnasium.make_vec(...)."
        )
    if isinstance(env, gymnasium.Env):
        return EnvFactory(partial(pickle.loads, _copyable(env)), type(env).__name__)
    if not callable(env):
        raise ConfigError(f"env must be a name, or a class or factory of a gymnasium.Env, not {_type_name(env)}.")
    return EnvFactory(env, name_of(env))


def name_of(function: Callable[..., Any]) -> str:
    """Return a function's name, with any numbers that it is bound to. Text is left out, as it could be a secret."""
    if not isinstance(function, partial):
        return getattr(function, "__name__", type(function).__name__).strip("<>")
    numbers = [str(value) for value in function.args if isinstance(value, int | float)]
    numbers += [f"{key}={value}" for key, value in function.keywords.items() if isinstance(value, int | float)]
    return name_of(function.func) + (f"({', '.join(numbers)})" if numbers else "")


def _copyable(env: gymnasium.Env) -> bytes:
    if isinstance(env.unwrapped, EzPickle):
        raise ConfigError(
            f"Each actor needs its own {type(env.unwrapped).__name__}, and a copy of that class loses whatever was "
            f"changed after it was made. {USE_A_FUNCTION}"
        )
    try:
        return cloudpickle.dumps(env)
    except Exception as error:  # pickling fails in as many ways as there are classes
        raise ConfigError(f"This environment cannot be copied for each actor: {error}. {USE_A_FUNCTION}") from error


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False


def _type_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
