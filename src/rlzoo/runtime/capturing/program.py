"""A function of tensors as the list of the operations that one call of it made."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

# Rough costs of eager execution that compiling removes, on the machine for which `COMPILING_SECONDS` holds. Only their
# ratios to that matter. They are constants, so that no choice depends on a timing.
SECONDS_PER_OPERATION = 7e-6
SECONDS_PER_ELEMENT = 4e-10  # of an elementwise result, which a fused loop never writes to memory


@dataclass(frozen=True)
class Ref:
    """A tensor, by the order in which the call first met it."""

    number: int


class Layout(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype


class Operation(NamedTuple):
    name: str  # such as aten.add.Tensor
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: tuple[Ref | None, ...]


@dataclass
class Program:
    inputs: dict[Ref, Layout]
    operations: list[Operation]
    outputs: list[Ref]
    elementwise_size: int  # the elements that its elementwise operations write

    @cached_property
    def text(self) -> str:
        return repr((self.inputs, self.operations, self.outputs))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @cached_property
    def form(self) -> str:
        """What two programs share if they differ only in Python's numbers."""
        return repr((self.inputs, [operation.name for operation in self.operations]))

    @property
    def overhead_seconds(self) -> float:
        return len(self.operations) * SECONDS_PER_OPERATION + self.elementwise_size * SECONDS_PER_ELEMENT

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values = dict(zip(self.inputs, inputs, strict=True))
        for name, args, kwargs, results in self.operations:
            namespace, packet, overload = name.split(".")
            operator = getattr(getattr(getattr(torch.ops, namespace), packet), overload)
            found = operator(*substituted(args, Ref, values.get), **substituted(kwargs, Ref, values.get))
            values |= {ref: tensor for ref, tensor in zip(results, as_sequence(found), strict=False) if ref}
        return [values[ref] for ref in self.outputs]


def as_sequence(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else [result]


def substituted(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Return an operator's arguments with `change` applied to each that is of `kind`."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {name: substituted(item, kind, change) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [substituted(item, kind, change) for item in value]
    return value
