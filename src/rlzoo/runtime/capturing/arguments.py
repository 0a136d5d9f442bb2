"""Finding and replacing the tensors in nested arguments."""

import dataclasses
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from torch import Tensor

_PLAIN = frozenset({type(None), bool, int, float, str})


def signature(value: Any, tensors: list[Tensor], depth: int = 0) -> Hashable:
    """Return all that a captured function can depend on in `value` but for its tensors' contents, and collect those.

    Args:
        depth: how many objects deep to look into attributes and closures. Beyond that, an object is only itself.
    """
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.shape, value.dtype, value.stride() if value.numel() else None
    if isinstance(value, tuple):
        return tuple([signature(item, tensors, depth) for item in value])
    if kind is dict:
        return tuple([(name, signature(item, tensors, depth)) for name, item in value.items()])
    if isinstance(value, partial):
        return signature((value.func, value.args, value.keywords), tensors, depth)
    if kind is MethodType:
        return value.__func__, _of_an_object(value.__self__, tensors, depth)
    if kind is FunctionType and depth:
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return value.__code__, signature((cells, value.__defaults__), tensors, depth - 1)
    if hasattr(kind, "__dataclass_fields__"):
        return tuple([signature(item, tensors, depth) for item in _fields(value).values()])
    if kind is list and depth:
        return signature(tuple(value), tensors, depth - 1)
    return _of_an_object(value, tensors, depth)


def _of_an_object(value: Any, tensors: list[Tensor], depth: int) -> Hashable:
    if not depth or not hasattr(value, "__dict__"):
        return _Identity(value)
    simple = {name: item for name, item in vars(value).items() if type(item) in _PLAIN or isinstance(item, Tensor)}
    return _Identity(value), signature(simple, tensors)


class _Identity:
    """Compares by identity. It holds its object, so that no other can take the same address."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    """Return `value` with `change` applied to each tensor, in the order in which `signature` finds them."""
    if isinstance(value, Tensor):
        return change(value)
    kind = type(value)
    if kind is dict:
        return {name: mapped(item, change) for name, item in value.items()}
    if isinstance(value, tuple):
        items = [mapped(item, change) for item in value]
        return kind(*items) if hasattr(kind, "_fields") else tuple(items)
    if isinstance(value, partial):
        return kind(value.func, *mapped(value.args, change), **mapped(value.keywords, change))
    if hasattr(kind, "__dataclass_fields__"):
        return dataclasses.replace(value, **mapped(_fields(value), change))
    return value


def builder(template: Any, leaf: type, getter: Callable[[Any], Callable[[Any], Any]]) -> Callable[[Any], Any]:
    """Return a quick function from some values to nested tuples and dictionaries in the form of `template`.

    Args:
        getter: returns, for each `leaf` of the template, the function that picks what takes its place.
    """
    if isinstance(template, leaf):
        return getter(template)
    if isinstance(template, dict):
        by_name = [(name, builder(item, leaf, getter)) for name, item in template.items()]
        return lambda values: {name: part(values) for name, part in by_name}
    if isinstance(template, tuple):
        parts = [builder(item, leaf, getter) for item in template]
        make = getattr(template, "_make", tuple)
        return lambda values: make([part(values) for part in parts])
    if type(template) not in _PLAIN:
        raise TypeError(f"a captured function cannot return a {type(template).__name__}")
    return lambda _: template


def _fields(value: Any) -> dict[str, Any]:
    """Lists are left out. An unroll's hold episodes for the logs, which no loss reads."""
    fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
    return {name: item for name, item in fields.items() if type(item) is not list}
