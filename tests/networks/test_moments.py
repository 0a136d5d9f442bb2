import numpy as np
import pytest
import torch

from rlzoo.networks.moments import RunningMoments


@pytest.mark.parametrize("shape", [(40, 60, 60), (70_000, 2)])
def test_the_moments_of_many_pixels_are_numpys(shape):
    pixels = np.random.default_rng(0).integers(250, 256, shape, dtype=np.uint8)
    moments = RunningMoments(shape[1:])
    moments.update(torch.from_numpy(pixels))
    np.testing.assert_allclose(moments.mean, pixels.mean(0))
    np.testing.assert_allclose(moments.variance, pixels.var(0))
