"""Recording, checking and compiling functions of tensors."""

import math
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.capturing.captured import COMPILING_SECONDS, Capture
from rlzoo.runtime.capturing.program import SECONDS_PER_OPERATION

from helpers import assert_equal, python

ALWAYS = Capture(math.inf)
CHECKED = Capture(math.inf, trusted=False)


def test_a_recorded_function_reads_and_changes_outside_tensors_without_its_python(interpreted):
    total = torch.zeros(2)
    calls = []

    def add(batch):
        calls.append(None)
        total.add_(batch["x"] * torch.tensor(2.0))
        return {"sum": total.sum(), "same": batch["x"], "nothing": None}

    captured = ALWAYS.of(add, "adding")
    for number in (1.0, 2.0, 3.0):
        x = torch.full((2,), number)
        result = captured({"x": x})
    assert_equal(total, torch.tensor([12.0, 12.0]))  # so recording took no step of its own
    assert (result["sum"], result["same"] is x, result["nothing"], len(calls)) == (24, True, None, 1)


def test_other_shapes_layouts_numbers_and_aliases_are_recorded_anew(interpreted):
    captured = ALWAYS.of(lambda x, y, scale: (x - 2 * y) * scale, "subtracting")
    x, y = torch.randn(2, 3, 3)
    for args in [(x, x, 1), (x, y, 1), (x, y, 2), (x[:2], y[:2], 2), (x.T, y, 2), (y, x, 1)]:
        assert_equal(captured(*args), captured.function(*args))
    assert len(interpreted) == 5


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * x.sum().item(), "reads a tensor's value"),
        (lambda x: x * float(x.numpy().sum()), "reads a tensor on the host"),
        (lambda x: x * x.tolist()[0], "reads a tensor on the host"),
        (lambda x: x * torch.from_numpy(np.ones(3)), "from a list or an array"),
        (lambda x: x[x > 1].sum(), "shape that depends on the data"),
        (lambda x: x + 0 * torch.rand(3), "draws random numbers"),
    ],
)
def test_what_cannot_be_traced_runs_eagerly_and_says_why_and_where(function, reason, interpreted, caplog):
    captured = ALWAYS.of(function, "mine")
    for x in torch.arange(6.0).view(2, 3):
        assert_equal(captured(x), function(x))
    (message,) = caplog.messages
    assert reason in message
    assert "test_capturing.py, line" in message
    assert not interpreted


def test_a_change_made_before_tracing_fails_is_not_made_twice(interpreted):
    count = torch.zeros(())
    ALWAYS.of(lambda x: x * count.add_(1).item(), "mine")(torch.ones(1))
    assert count == 1


def test_tensors_that_share_memory_are_not_changed_by_compiled_code(interpreted, caplog):
    whole = torch.zeros(4)
    half = whole[:2]
    assert ALWAYS.of(lambda x: whole.add_(x).sum() + half.sum(), "mine")(torch.ones(4)) == 6
    assert "shares its memory" in caplog.text


def in_cycles(captured, function, between=lambda: None):
    """Return the results of five calls in each of three cycles."""
    results = []
    for _ in range(3):
        captured.expire()
        results += [float(captured(function, torch.ones(1))) for _ in range(5)]
        between()
    return results


def apply(function, x):
    return function(x)


def test_a_users_steady_function_is_compiled_once_and_follows_tensors_that_are_replaced(interpreted):
    far = {"away": SimpleNamespace(scale=torch.ones(1))}

    def double():
        far["away"].scale = 2 * far["away"].scale

    results = in_cycles(CHECKED.of(apply, "mine"), lambda x: x * far["away"].scale, double)
    assert results == [1] * 5 + [2] * 5 + [4] * 5
    assert len(interpreted) == 1


HIDDEN = SimpleNamespace(number=1.0)


def test_a_python_number_that_changes_between_cycles_is_never_stale(interpreted, caplog):
    HIDDEN.number = 1.0
    results = in_cycles(CHECKED.of(apply, "mine"), lambda x: x * HIDDEN.number, lambda: setattr(HIDDEN, "number", 0.5))
    assert results == [1] * 5 + [0.5] * 10
    assert "Python number that changes" in caplog.text


def test_a_whole_number_that_changes_is_not_compiled_again_and_again(interpreted):
    HIDDEN.number = 2
    results = in_cycles(CHECKED.of(apply, "mine"), lambda x: x * HIDDEN.number, lambda: setattr(HIDDEN, "number", 3))
    assert results == [2] * 5 + [3] * 10
    assert len(interpreted) == 1


def test_a_random_python_number_is_never_kept(interpreted, caplog):
    results = in_cycles(CHECKED.of(apply, "mine"), lambda x: x * np.random.rand())
    assert len(set(results)) == 15
    assert "Python number that changes" in caplog.text


def test_a_function_that_counts_its_calls_is_left_to_run_each_time(interpreted):
    class Counter:
        calls = 0

        def scaled(self, x):
            self.calls += 1
            return x * self.calls

    assert in_cycles(CHECKED.of(apply, "mine"), partial(Counter().scaled)) == list(range(1, 16))


def test_a_function_is_compiled_only_if_its_calls_would_repay_that(interpreted):
    break_even = COMPILING_SECONDS / SECONDS_PER_OPERATION
    for calls, compiled in ((0.9 * break_even, 0), (1.1 * break_even, 1)):
        Capture(calls).of(torch.neg, "negating")(torch.ones(1))
        assert len(interpreted) == compiled


def test_a_compiler_that_fails_leaves_the_function_eager(monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("RLZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.executable", "false")
    assert ALWAYS.of(torch.neg, "negating")(torch.ones(1)) == -1
    assert "could not be compiled" in caplog.text
    assert not list(libraries.folder().glob("*.so"))


TANH = """
import logging, math, sys, torch
from rlzoo.runtime.capturing.captured import Capture
logging.basicConfig(level="INFO", stream=sys.stdout)
x = torch.cat([torch.linspace(-12, 12, 100_001), torch.tensor([1e-20, math.inf, -math.inf, math.nan])])
both = Capture(math.inf).of(lambda x: ((y := x.tanh()), y[:, None]), "tanh")  # one result is a view of the other
tanh = lambda x: both(x)[1][:, 0]
torch.testing.assert_close(tanh(x).double(), x.double().tanh(), rtol=1e-6, atol=0, equal_nan=True)
assert tanh(x).nan_to_num().abs().max() <= 1
assert "torch._dynamo" not in sys.modules
"""


@pytest.mark.slow
def test_the_compiled_tanh_is_accurate_and_a_new_process_takes_it_from_the_cache(compiler, monkeypatch, tmp_path):
    monkeypatch.setenv("RLZOO_CACHE", str(tmp_path / "cache"))
    assert "Compiled tanh" in python("-c", TANH)
    assert python("-c", TANH) == ""
