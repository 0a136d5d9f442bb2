"""Compiling a program to a shared library. It is the only user of Inductor's private interface.

It runs as a process of its own, `python -m ... PROGRAM LIBRARY`, so Inductor's imports and global settings never reach
the user's.
"""

import pickle
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch._inductor import aot_compile
from torch.fx.experimental.proxy_tensor import make_fx

from rlzoo.runtime.capturing.program import Program

aten = torch.ops.aten

OPTIONS = {
    "cpp.vec_isa_ok": True,  # or it would try each instruction set in a new Python, which takes seconds
    "cpp.threads": 1,  # the cores are divided between whole shards and actors
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
    "cpp.enable_loop_tail_vec": False,  # masked vectors are slower than scalars, on axes as short as an action's
    "pattern_matcher": False,  # its patterns are for large models, are slow to load, and would undo `_addmm`
}
TINY = 2**12  # multiplications, which a fused loop makes sooner than the matrix library can be called
THIN = 8  # columns, fewer than which fill no vector register

# tanh(x) = x P(x^2) / Q(x^2) within a few units of fp32's last place, highest power first. The fit is Eigen's.
TANH_P = (-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08)
TANH_P += (1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03)  # type: ignore[assignment]
TANH_Q = (1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03)
TANH_LIMIT = 7.90531110763549805  # where it reaches 1


def _tanh(x: Tensor) -> Any:
    """Inductor's own calls a library for each vector, and takes longer than the products on either side."""
    if x.dtype != torch.float32:
        return NotImplemented
    x = x.clamp(-TANH_LIMIT, TANH_LIMIT)
    square = x * x
    return x * _polynomial(TANH_P, square) / _polynomial(TANH_Q, square)


def _polynomial(coefficients: tuple[float, ...], x: Tensor) -> Any:
    total: Any = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _mm(left: Tensor, right: Tensor) -> Any:
    """A thin result is laid out with its long axis last, so that the loops after it run along the batch."""
    if min(right.shape) <= THIN and left.numel() * right.shape[1] <= TINY and left.dtype != torch.bfloat16:
        return (left[:, None] * right.t()).sum(-1)
    if right.shape[1] <= THIN < left.shape[0]:
        return torch.mm(right.t(), left.t()).t()
    return NotImplemented


def _addmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    """Added apart, the bias fuses with the activation. In bf16 that would round twice."""
    if (beta, alpha) != (1, 1) or left.dtype == torch.bfloat16:
        return NotImplemented
    return torch.mm(left, right) + bias


REWRITES: dict[Any, Any] = {aten.tanh.default: _tanh, aten.mm.default: _mm, aten.addmm.default: _addmm}


def build(program: Program, library: Path) -> None:
    inputs = tuple(torch.empty_strided(shape, stride, dtype=dtype) for shape, stride, dtype in program.inputs.values())
    with torch.no_grad():
        # The first pass turns operations in place into plain ones, which the second can then rewrite.
        plain = make_fx(torch.func.functionalize(lambda *xs: tuple(program(*xs))), tracing_mode="fake")(*inputs)
        for node in plain.graph.nodes:
            if node.target in (aten.view.default, aten._unsafe_view.default):
                node.target = aten.reshape.default  # since the rewrites change layouts
        plain.recompile()
        graph = make_fx(lambda *xs: tuple(x.contiguous() for x in plain(*xs)), REWRITES, tracing_mode="fake")(*inputs)
        built = Path(str(aot_compile(graph, inputs, options=dict(OPTIONS))))
    if "aoti_torch_proxy_executor_call_function" in built.with_suffix(".cpp").read_text():
        raise NotImplementedError("an operation has no compiled form")
    with suppress(RuntimeError):  # zeros need not be valid indices. A crash, though, should end this process, not a run
        torch._C._aoti.AOTIModelContainerRunnerCpu(str(built), 1).run([x.zero_() for x in inputs])
    shutil.copyfile(built, library)


if __name__ == "__main__":
    build(pickle.loads(Path(sys.argv[1]).read_bytes()), Path(sys.argv[2]))
