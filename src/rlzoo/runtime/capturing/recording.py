"""Recording the operations of one call, its backward pass included.

Torch's own tracers take seconds to import and to run, which every launch would pay even when the compiled code is
cached. This one costs about as much as three calls. It is the only user of torch's private dispatch mode.
"""

import gc
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rlzoo.runtime.capturing.arguments import mapped
from rlzoo.runtime.capturing.program import Layout, Operation, Program, Ref, as_sequence, substituted

_HOST_READS = {Tensor.numpy, Tensor.tolist, Tensor.__array__, Tensor.data_ptr}
_REASONS = {
    torch.Tag.data_dependent_output: "reads a tensor's value",
    torch.Tag.nondeterministic_seeded: "draws random numbers",
    torch.Tag.dynamic_output_shape: "makes a shape that depends on the data",
}


class _State(threading.local):
    is_recording = False


_state = _State()


def is_recording() -> bool:
    return _state.is_recording


class Untraceable(Exception):
    """Its message completes the sentence "It runs eagerly, because it ..."."""


@dataclass
class Recording:
    program: Program
    inputs: list[Tensor]  # arguments, and whatever else the call read, such as weights
    result: Any  # what the call returned, with a `Ref` for each tensor
    made: list[weakref.ref[Tensor]]  # every other tensor that it met

    def has_left_tensors(self) -> bool:
        """Whether the call put a tensor of its own somewhere that outlasts it, which a replay would not do again."""
        if any(tensor() is not None for tensor in self.made):
            gc.collect()
        return any(tensor() is not None for tensor in self.made)


def record(function: Callable[..., Any], args: Sequence[Any]) -> Recording:
    """Call `function`, and then undo its changes to tensors, so that no step of a run is taken by other arithmetic."""
    recorder = _Recorder()
    _state.is_recording = True
    try:
        with _HostReadGuard(), recorder:
            result = function(*args)
    finally:
        _state.is_recording = False
        recorder.undo()
    recorder.check_that_changed_inputs_stand_alone()

    outputs: dict[Ref, None] = {}

    def note_output(tensor: Tensor) -> Ref:
        ref = recorder.ref(tensor)
        if ref not in recorder.inputs:
            outputs[ref] = None
        return ref

    result = mapped(result, note_output)
    layouts = {ref: _layout(x) for ref, x in recorder.inputs.items()}
    program = Program(layouts, recorder.operations, list(outputs), recorder.elementwise_size)
    return Recording(program, list(recorder.inputs.values()), result, recorder.made())


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[Ref, Tensor] = {}
        self.operations: list[Operation] = []
        self.elementwise_size = 0
        self._refs: dict[int, tuple[Ref, Tensor]] = {}  # by id. The tensor is held, so that no other takes its id.
        self._own_memory: set[int] = set()
        self._changed: list[tuple[Tensor, Tensor]] = []  # parts of inputs, each with what it held before

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operation would import it

    def ref(self, tensor: Tensor) -> Ref:
        """Return a tensor's name. One that no recorded operation made is an input."""
        if id(tensor) not in self._refs:
            self.inputs[self._name(tensor)] = tensor
        return self._refs[id(tensor)][0]

    def made(self) -> list[weakref.ref[Tensor]]:
        return [weakref.ref(tensor) for ref, tensor in self._refs.values() if ref not in self.inputs]

    def _name(self, tensor: Tensor) -> Ref:
        return self._refs.setdefault(id(tensor), (Ref(len(self._refs)), tensor))[0]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        _check_operator(func, args)
        if func is torch.ops.aten.lift_fresh.default:
            return self._constant(args[0])
        named = substituted(args, Tensor, self.ref), substituted(kwargs, Tensor, self.ref)
        read = set()
        substituted((args, kwargs), Tensor, lambda tensor: read.add(_memory(tensor)))
        for tensor in _written_by(func, args, kwargs):
            if _memory(tensor) not in self._own_memory:
                self._changed.append((tensor, tensor.clone()))

        result = func(*args, **kwargs)
        results = [x if isinstance(x, Tensor) else None for x in as_sequence(result)]
        self._own_memory |= {_memory(x) for x in results if x is not None} - read
        refs = tuple(None if x is None else self._name(x) for x in results)
        self.operations.append(Operation(str(func), *named, refs))
        if torch.Tag.pointwise in func.tags and results[0] is not None:
            self.elementwise_size += results[0].numel()
        return result

    def _constant(self, tensor: Tensor) -> Tensor:
        """`torch.tensor(0.5)` is a Python number like any other. An array could change unseen."""
        if tensor.ndim:
            raise Untraceable(f"makes a tensor from a list or an array{_place()}")
        options = {"dtype": tensor.dtype}
        self.operations.append(Operation("aten.full.default", ([], tensor.item()), options, (self._name(tensor),)))
        self._own_memory.add(_memory(tensor))
        return tensor

    @torch.no_grad()
    def undo(self) -> None:
        for tensor, before in reversed(self._changed):
            tensor.detach().copy_(before)

    def check_that_changed_inputs_stand_alone(self) -> None:
        """Compiled code takes its inputs to be apart, and may read one before it writes another."""
        changed = {_memory(tensor) for tensor, _ in self._changed if tensor.numel()}
        memories = [_memory(tensor) for tensor in self.inputs.values()]
        if any(memories.count(memory) > 1 for memory in changed):
            raise Untraceable("changes a tensor that shares its memory with another")


class _HostReadGuard(TorchFunctionMode):
    """These methods reach no operator, so the recorder would take their results for constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _HOST_READS:
            raise Untraceable(f"reads a tensor on the host{_place()}")
        return func(*args, **(kwargs or {}))


def _check_operator(func: Any, args: Sequence[Any]) -> None:
    for tag, reason in _REASONS.items():
        if tag in func.tags and not _is_indexing_by_number(func, args):
            raise Untraceable(f"{reason}{_place()}")


def _is_indexing_by_number(func: Any, args: Sequence[Any]) -> bool:
    """Only a mask makes the result's shape depend on the data."""
    return func is torch.ops.aten.index.Tensor and all(x is None or x.dtype != torch.bool for x in args[1])


def _written_by(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | kwargs
    names = [x.name for x in func._schema.arguments if x.alias_info and x.alias_info.is_write]
    return [tensor for name in names for tensor in as_sequence(given.get(name)) if isinstance(tensor, Tensor)]


def _layout(tensor: Tensor) -> Layout:
    """A stride that is never stepped along is arbitrary, and must not make equal programs differ."""
    strides = zip(tensor.shape, tensor.stride(), strict=True)
    used = tuple(stride if size > 1 and tensor.numel() else 1 for size, stride in strides)
    return Layout(tuple(tensor.shape), used, tensor.dtype)


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _place() -> str:
    """Return the innermost line that is neither torch's nor this module's."""
    outside = (str(Path(torch.__file__).parent), __file__)
    frame = next(frame for frame in reversed(traceback.extract_stack()) if not frame.filename.startswith(outside))
    return f" ({Path(frame.filename).name}, line {frame.lineno})"
