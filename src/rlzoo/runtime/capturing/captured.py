"""A function that runs as captured code wherever it can, and eagerly wherever it cannot."""

import logging
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from operator import is_, itemgetter
from typing import Any

from torch import Tensor

from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.capturing.arguments import builder, signature
from rlzoo.runtime.capturing.cuda_graphs import Graph, GraphPool
from rlzoo.runtime.capturing.program import Program, Ref
from rlzoo.runtime.capturing.recording import Recording, Untraceable, is_recording, record
from rlzoo.runtime.capturing.runners import Run

log = logging.getLogger(__name__)

COMPILING_SECONDS = 20  # what compiling a function costs on one core of a Zen 3, which it must be expected to save
FEWEST_CALLS = 1000  # below which no function could save that, so it is not even recorded
PATIENCE = 50  # how many shapes, or calls of a user's function, are tried before it is left to run eagerly
MOST_FORMS = 6  # of one function, for arguments of different shapes. Any further ones run eagerly.
KEEPS_A_TENSOR = "keeps a new tensor from each call. Return that, or copy it into one that stays"

Runner = Callable[[tuple[Any, ...], list[Tensor]], Any]  # takes the arguments, and the tensors among them


@dataclass(frozen=True)
class Capture:
    """How a part's functions are to run. The default is eagerly."""

    calls: float = 0  # how often the run will call a function, if it may be compiled; infinity compiles it anyway
    cuda_graphs: bool = False
    trusted: bool = True  # whether the Python that they reach is known to do the same in every call
    threaded: bool = False  # whether other threads compute meanwhile

    @property
    def is_on(self) -> bool:
        return self.cuda_graphs or self.calls >= FEWEST_CALLS

    def times(self, factor: float) -> "Capture":
        """Return the capture for a function that is called `factor` times as often."""
        return replace(self, calls=self.calls * factor)

    def of(self, function: Callable[..., Any], title: str) -> Callable[..., Any]:
        """Return `function` itself, or its captured form."""
        return Captured(function, title, self) if self.is_on else function


class Captured:
    """Calls a function of tensors whose Python does the same whenever its arguments have the same shapes.

    Besides its arguments it may read and change other tensors, such as weights, as long as those are only ever changed
    in place. Code that is not `trusted` to keep to this is checked: see `_checked`.
    """

    def __init__(self, function: Callable[..., Any], title: str, capture: Capture) -> None:
        self.function = function
        self.title = title
        self.capture = capture
        self._runners: dict[Hashable, Runner | None] = {}
        self._compiled: dict[str, tuple[Program, Run]] = {}  # by digest
        self._numbers: dict[Hashable, int] = {}
        self._first: Any = None
        self._graph_pool = GraphPool()
        self.has_said_why = False
        self._checks = not capture.cuda_graphs  # until that has proved to be of no use
        self._checked_calls = 0
        self.expire()

    def __call__(self, *args: Any, trusted: bool = True) -> Any:
        runner, tensors = self.runner_for(args, trusted)
        if runner:
            return runner(args, tensors)
        result = self.function(*args)
        if self._checks and self._repeats and not is_recording():
            self._check_keeps_its_tensors(args, tensors)
        return result

    def runner_for(self, args: tuple[Any, ...], trusted: bool = True) -> tuple[Runner | None, list[Tensor]]:
        """Return what runs these arguments, or None if they must run eagerly, and the tensors among them."""
        tensors: list[Tensor] = []
        if is_recording():  # within a larger function, it is part of that one
            return None, tensors
        if not (trusted and self.capture.trusted):
            return self._checked(args, tensors), tensors
        if len(self._numbers) > PATIENCE:  # its shapes never settle
            return None, tensors
        key = self._number_of(args[0] if args else None, tensors), _key(args[1:], tensors, depth=0)
        if key not in self._runners:
            if sum(map(bool, self._runners.values())) >= MOST_FORMS or len(self._runners) > PATIENCE:
                return None, tensors
            is_graphed = self.capture.cuda_graphs
            self._runners[key] = Graph(self.function, self._graph_pool) if is_graphed else self._compile(args, tensors)
        return self._runners[key], tensors

    def _number_of(self, first: Any, tensors: list[Tensor]) -> int:
        """Return a number for the first argument's signature. A loss is looked through once for all its steps."""
        if first is not self._first or not isinstance(first, partial):
            self._first = first
            self._tensors_of_first: list[Tensor] = []
            described = signature(first, self._tensors_of_first)
            self._number_of_first = self._numbers.setdefault(described, len(self._numbers))
        tensors += self._tensors_of_first
        return self._number_of_first

    def expire(self) -> None:
        """Say that anything in Python may have changed, as it can between batches."""
        self._last_key: Hashable = None
        self._repeats = 0
        self._checked_runner: Runner | None = None

    def _checked(self, args: tuple[Any, ...], tensors: list[Tensor]) -> Runner | None:
        """Record a user's code afresh after each `expire`, and whenever its closure or its object's attributes change.

        That pays only if several calls follow, so the first two are eager.
        """
        if not self._checks:
            return None
        key = _key(args, tensors, depth=2)
        if key != self._last_key:
            self.expire()
            self._last_key = key
        self._repeats += 1
        self._checked_calls += 1
        if self._repeats == 3:
            self._checked_runner = self._compile(args, tensors, checked=True)
            self._checks = self._checked_runner is not None
        elif self._checked_calls > PATIENCE and not self._compiled:
            self.say_why_not(
                "is your own, and seldom runs three times on the same batch. See `static_loss` in the manual"
            )
            self._checks = False
        return self._checked_runner

    def _compile(self, args: tuple[Any, ...], tensors: list[Tensor], *, checked: bool = False) -> Runner | None:
        try:
            recording = record(self.function, args)
            program = recording.program
            if not program.operations or self.capture.calls * program.overhead_seconds < COMPILING_SECONDS:
                return None
            if program.digest not in self._compiled:
                if checked:
                    self._check_is_steady(recording, args)
                self._compiled[program.digest] = (
                    program,
                    libraries.load(program, self.title, threaded=self.capture.threaded),
                )
        except Untraceable as reason:
            self.say_why_not(str(reason))
            return None
        return _Compiled(self._compiled[program.digest][1], recording, tensors)

    def say_why_not(self, reason: str) -> None:
        if not self.has_said_why:
            level = logging.WARNING if math.isinf(self.capture.calls) else logging.INFO
            log.log(level, "%s runs eagerly, because it %s.", self.title.capitalize(), reason)
        self.has_said_why = True

    def _check_keeps_its_tensors(self, args: tuple[Any, ...], before: list[Tensor]) -> None:
        """Notice this in an eager call, since recording could not undo it."""
        after: list[Tensor] = []
        signature(args, after, depth=2)
        if len(before) == len(after) and not all(map(is_, before, after)):
            self.say_why_not(KEEPS_A_TENSOR)
            self._checks = False

    def _check_is_steady(self, recording: Recording, args: tuple[Any, ...]) -> None:
        program = recording.program
        if recording.has_left_tensors():
            raise Untraceable(KEEPS_A_TENSOR)
        if _key(args, [], depth=2) != self._last_key:
            raise Untraceable("changes its own attributes")
        earlier_forms = [earlier.form for earlier, _ in self._compiled.values()]
        if program.form in earlier_forms or record(self.function, args).program.digest != program.digest:
            raise Untraceable("uses a Python number that changes. Keep that in a tensor, and change it in place")
        if len(self._compiled) >= MOST_FORMS:
            raise Untraceable("keeps changing its operations or their shapes")


def _key(args: tuple[Any, ...], tensors: list[Tensor], depth: int) -> Hashable:
    """One tensor in two places is one input, so which are the same matters too."""
    described = signature(args, tensors, depth)
    ids = list(map(id, tensors))
    return described, tuple(map(ids.index, ids))


class _Compiled:
    """Machine code, bound to the tensors that it takes from elsewhere than its arguments."""

    def __init__(self, run: Run, recording: Recording, tensors: list[Tensor]) -> None:
        self.run = run
        self.inputs = recording.inputs
        place_of = {id(tensor): place for place, tensor in enumerate(tensors)}
        self.from_arguments = [(at, place_of[id(x)]) for at, x in enumerate(self.inputs) if id(x) in place_of]
        refs = [*recording.program.inputs, *recording.program.outputs]
        self.result_from = builder(recording.result, Ref, lambda ref: itemgetter(refs.index(ref)))

    def __call__(self, _args: tuple[Any, ...], tensors: list[Tensor]) -> Any:
        inputs = self.inputs
        for at, place in self.from_arguments:
            inputs[at] = tensors[place]
        return self.result_from(inputs + self.run(inputs))
