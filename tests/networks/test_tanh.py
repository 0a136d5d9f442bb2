import pytest
import torch
from torch import nn

from rlzoo.networks.layers import MLP


@pytest.mark.parametrize("widths", [[5], [6, 6], [9, 2, 7]])
@pytest.mark.parametrize("learnt_input", [False, True])
def test_tanh_layers_have_torchs_values_and_two_derivatives(widths, learnt_input):
    layers, x = MLP(4, widths, "tanh", "orthogonal"), 3 * torch.randn(11, 4, requires_grad=learnt_input)
    expected = x
    for layer in layers:
        nn.init.normal_(layer.bias)
        expected = (expected @ layer.weight.T + layer.bias).tanh()
    actual, slope = layers(x), torch.randn_like(expected)
    assert actual.grad_fn.name() == "TanhLayersBackward"
    inputs = [*layers.parameters(), *([x] if learnt_input else [])]

    def derivatives(y):
        first = torch.autograd.grad(y, inputs, slope, retain_graph=True)
        penalty = sum(part.square().sum() for part in torch.autograd.grad(y, inputs, slope, create_graph=True))
        return y, first, torch.autograd.grad(penalty, inputs)

    ours, theirs = derivatives(actual), derivatives(expected)
    torch.testing.assert_close(ours[:2], theirs[:2])
    torch.testing.assert_close(ours[2], theirs[2], rtol=1e-4, atol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(layers(x), expected)
