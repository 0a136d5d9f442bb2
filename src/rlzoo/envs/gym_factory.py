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

from rlzoo.envs.gym_drawing import made_to_draw
from rlzoo.errors import ConfigError

AnyEnv = gymnasium.Env | VectorEnv

USE_A_FUNCTION = "Pass a function that makes one, as in env=lambda: gymnasium.make(...)."


@dataclass(frozen=True)
class EnvFactory:
    function: Callable[..., AnyEnv]
    name: str

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.function).parameters

    @property
    def takes_a_size(self) -> bool:
        """Whether it leaves `num_envs` to the caller. One that `partial` has bound is the user's choice."""
        is_bound = isinstance(self.function, partial) and "num_envs" in self.function.keywords
        return self.takes("num_envs") and not is_bound

    def __call__(self, **kwargs: Any) -> AnyEnv:
        if "render_mode" in kwargs and not self.takes("render_mode"):
            render_mode = kwargs.pop("render_mode")
            return made_to_draw(partial(self._checked, kwargs), render_mode)
        return self._checked(kwargs)

    def _checked(self, kwargs: dict[str, Any]) -> AnyEnv:
        env = self.function(**kwargs)
        if not isinstance(env, AnyEnv):
            raise ConfigError(f"{self.name} must return a gymnasium.Env or a VectorEnv, not {_type_name(env)}.")
        return env

    def describe(self) -> str:
        """Return a name by which reports tell this task from others. A function's own name may say nothing."""
        size = {"num_envs": 1} if self.takes_a_size else {}
        if isinstance(self.function, type) or _may_need_more(self.function, size):
            return self.name
        with closing(self(**size)) as env:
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
    if isinstance(env, list | tuple):
        raise ConfigError("env takes one function, not a list. It is called for each of the `num_envs` environments.")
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


def _may_need_more(function: Callable[..., Any], kwargs: dict[str, Any]) -> bool:
    """A function with `**kwargs` does not say what it needs, though a `partial` has presumably been given it."""
    signature = inspect.signature(function)
    try:
        signature.bind(**kwargs)
    except TypeError:
        return True
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    return takes_any and not isinstance(function, partial)


def _type_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
