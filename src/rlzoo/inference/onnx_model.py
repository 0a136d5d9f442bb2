"""A greedy policy as an ONNX model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from rlzoo.errors import missing_extra
from rlzoo.inference.tracing import (
    DESCRIPTION,
    EXAMPLE_ROWS,
    action_parts,
    describe_space,
    describe_state,
    example_obs,
    running_exporter,
    trace,
)
from rlzoo.networks.acting import Acting
from rlzoo.spaces import map_leaves, named_leaves
from rlzoo.unroll import Obs

OPSET = 18  # the oldest that torch writes without converting, which the most runtimes read
STATE = "state"
NEXT_STATE = "next_state"


def as_onnx_model(policy: Acting, notes: dict[str, Any]) -> bytes:
    """Return the contents of an .onnx file, weights included, with `notes` added to its description."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("Exporting to ONNX", "onnx")
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass, NameFixPass

    description = _describe(policy)
    obs = example_obs(policy)
    inputs = (obs, policy.initial_state(EXAMPLE_ROWS)) if policy.state_size else (obs,)
    with _attention_in_plain_operations():
        program = trace(_Greedy(policy), inputs)
    with running_exporter("This network cannot be written in ONNX"):
        axis_names = map_leaves(lambda _: {0: "batch"}, inputs)
        exported = torch.onnx.export(program, dynamic_shapes=axis_names, opset_version=OPSET, verbose=False)
    assert exported is not None
    graph = exported.model.graph
    names = [*description["inputs"], *description["outputs"]]
    for value, name in zip([*graph.inputs, *graph.outputs], names, strict=True):
        value.name = name
    NameFixPass()(exported.model)  # an inner value may have had one of those names, such as `view`
    ClearMetadataAndDocStringPass()(exported.model)  # each node has a stack trace, with the user's paths
    exported.model.metadata_props[DESCRIPTION] = json.dumps(description | notes, indent=2)
    return exported.model_proto.SerializeToString()


class _Greedy(nn.Module):
    """Gives each part of the best action, and then the next state if it was given one."""

    def __init__(self, policy: Acting) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, obs: Obs, state: Tensor | None = None) -> list[Tensor]:
        policy = self.policy
        rows = len(next(iter(obs.values())))
        before = policy.initial_state(rows) if state is None else state
        decision = policy.act(obs, before, before.new_zeros(rows, *policy.noise_shape), greedy=True)
        parts = [part for _, part in named_leaves(policy.actions.to_env(decision.action))]
        return parts if state is None else [*parts, decision.state]


def _describe(policy: Acting) -> dict[str, Any]:
    """Return the inputs and the outputs in order, each without its batch axis."""
    outputs = {name: describe_space(part) for name, part in action_parts(policy.action_space).items()}
    state_input = {}
    if policy.state_size:
        state_input[STATE] = outputs[NEXT_STATE] = describe_state(policy)
    inputs = {}
    for path, space in policy.acting_spaces.items():
        name = path
        # A name can stand for only one value, and observations often have an entry called `state` or `action`.
        while name in state_input | outputs or (name != path and name in policy.acting_spaces):
            name = f"obs/{name}"
        inputs[name] = {"entry": path, **describe_space(space)}
    return {"inputs": inputs | state_input, "outputs": outputs}


@contextmanager
def _attention_in_plain_operations() -> Iterator[None]:
    """Keep torch's transformer layers from using their fused kernel, which ONNX lacks."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)
