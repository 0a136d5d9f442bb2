"""Calling a library that Inductor has built. It is the only user of torch's private bindings for that."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path

import torch
from torch import Tensor

Run = Callable[[list[Tensor]], list[Tensor]]

_bindings = torch._C._aoti
_address_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_capsule_of = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


def holding_the_gil(library: Path) -> Run:
    """Return torch's own runner, which is the quicker by some 25 microseconds."""
    return _bindings.AOTIModelContainerRunnerCpu(str(library), 1).run


class WithoutTheGil:
    """Calls the library's C interface, so that a learner's threads can each run one at the same time."""

    def __init__(self, library: Path, outputs: int) -> None:
        functions = ctypes.CDLL(str(library))
        self._model = c_void_p()
        _check(
            functions.AOTInductorModelContainerCreateWithDevice(ctypes.byref(self._model), c_size_t(1), b"cpu", None)
        )
        weakref.finalize(self, functions.AOTInductorModelContainerDelete, self._model)
        self._run = functions.AOTInductorModelContainerRun
        self._run.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p, c_void_p]
        self._outputs = (c_void_p * outputs)()

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        # The library takes over the handles of its inputs, and we those of its outputs.
        capsules = _bindings.unsafe_alloc_void_ptrs_from_tensors(inputs)
        handles = (c_void_p * len(inputs))(*[_address_in(capsule, None) for capsule in capsules])
        _check(self._run(self._model, handles, len(handles), self._outputs, len(self._outputs), None, None))
        results = [_capsule_of(handle, None, None) for handle in self._outputs]
        return _bindings.alloc_tensors_by_stealing_from_void_ptrs(results)


def _check(code: int) -> None:
    if code:
        raise RuntimeError("Compiled code failed. Its message is on standard error.")
