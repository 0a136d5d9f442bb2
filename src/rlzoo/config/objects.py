"""The environment and the encoder that a Python program hands over.

A config holds only plain values, so it has a label such as `<make_env>` in each object's place. The objects themselves
are at hand while `Objects.in_use` lasts. They are never saved, and so a saved run must be given them again.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from gymnasium import Space
from torch import nn

from rlzoo.config.keywords import as_overrides
from rlzoo.config.overrides import Overrides
from rlzoo.config.resuming import AUTO
from rlzoo.config.run import RunConfig
from rlzoo.envs.gym_factory import EnvFactory, as_factory, name_of
from rlzoo.errors import ConfigError

EncoderFactory = Callable[[Space], nn.Module]


def is_label(name: object) -> bool:
    """Return whether a config's `env.id` or `encoder` stands for an object."""
    return isinstance(name, str) and name.startswith("<")


def takes_one_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:  # also for what cannot be called
        return False
    except ValueError:  # some built-in functions have no signature
        pass
    return True


@dataclass(frozen=True)
class Objects:
    env: EnvFactory | None = None
    encoder: EncoderFactory | None = None

    @staticmethod
    def of(env: Any = None, encoder: Any = None) -> "Objects":
        """Take the arguments of `train` and its kin. An `env` of text or settings is an override, not an object."""
        is_object = env is not None and not isinstance(env, str | dict)
        return Objects(as_factory(env) if is_object else None, None if encoder is None else _encoder_factory(encoder))

    def over(self, others: "Objects") -> "Objects":
        return Objects(self.env or others.env, self.encoder or others.encoder)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def labels(self, *, has_kwargs: bool = False) -> dict[str, str]:
        """Return what a new run's config has in the objects' places. Under `env.kwargs`, those tell the task."""
        labels: dict[str, str] = {}
        if self.env:
            labels |= {"env": "gym", "env.id": f"<{self.env.name if has_kwargs else self.env.describe()}>"}
        if self.encoder:
            labels["encoder"] = f"<{name_of(self.encoder)}>"
        return labels

    def overrides_beside(self, lines: Sequence[str]) -> list[str]:
        """Return the overrides that choose these objects, to follow the user's. A resumed run needs none."""
        given = Overrides.parse(lines)
        if self.env and (given.choices.get("env", "gym") != "gym" or given.get("env.id")):
            raise ConfigError("The environment is given twice, by an override and as an object. Leave one out.")
        if self.encoder and given.get("encoder"):
            raise ConfigError("The encoder is given twice, by an override and as an object. Leave one out.")
        has_kwargs = any(override.key_or_group.startswith("env.kwargs") for override in given.assignments())
        return as_overrides(self.labels(has_kwargs=has_kwargs)) if given.get("resume") in (None, AUTO) else []

    def check_used_by(self, env: dict[str, Any], encoder: str | None) -> None:
        """Refuse an object for which a config, of which these are two keys, has no place."""
        if self.env and not is_label(env.get("id")):
            raise ConfigError("This run's config names its environment, so an object as env= would not be used.")
        if self.encoder and not encoder:
            raise ConfigError("This run has the built-in encoder, so encoder= would not be used. Leave it out.")


_in_use: ContextVar[Objects | None] = ContextVar("objects", default=None)


def in_use() -> Objects:
    return _in_use.get() or Objects()


def labelled_in(config: RunConfig) -> list[str]:
    """Return the names of the arguments by which a run was given objects."""
    return [name for name, value in (("env", config.env.get("id")), ("encoder", config.encoder)) if is_label(value)]


def env_labelled(label: str) -> EnvFactory:
    if env := in_use().env:
        return env
    raise ConfigError(
        f"The environment is missing. This run was given {label} in Python, and objects are not saved. "
        "Pass it again as env=. Except to resume, the command line can name it as env.id=MODULE:NAME."
    )


def encoder_named(name: str) -> EncoderFactory:
    """Return the factory that a config's `encoder` stands for."""
    if encoder := in_use().encoder:
        return encoder
    if not is_label(name):
        return _encoder_factory(name)
    raise ConfigError(
        f"The encoder is missing. This run was given {name} in Python, and objects are not saved. "
        "Pass it again as encoder=. Except to resume, the command line can name it as encoder=MODULE:NAME."
    )


def _encoder_factory(encoder: Any) -> EncoderFactory:
    if isinstance(encoder, str):
        try:
            encoder = resolve_name(encoder)
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(f"Cannot import encoder={encoder}: {error}. It is named as MODULE:NAME.") from error
    if isinstance(encoder, nn.Module):
        return _Copier(encoder)
    if not takes_one_argument(encoder):
        raise ConfigError(
            f"encoder must be a module, or a function of one argument, the observation space, not {encoder!r}."
        )
    return encoder


class _Copier:
    """Training leaves the user's own module as it was, and a separate critic gets another."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.__name__ = type(module).__name__

    def __call__(self, space: Space) -> nn.Module:
        return copy.deepcopy(self.module)
