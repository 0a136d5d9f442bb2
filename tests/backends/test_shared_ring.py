from contextlib import closing

import numpy as np
import torch

from rlzoo.backends.shared_ring import SharedRing


def test_tensors_of_any_form_arrive_whether_they_fit_the_segment_or_not():
    tensors = [
        torch.tensor(1.5, dtype=torch.float16),
        torch.zeros(0, 3),
        torch.arange(24).view(2, 3, 4).permute(2, 0, 1)[::2],
        torch.rand(500, dtype=torch.float64),
        torch.tensor([True, False]),
    ]
    with closing(SharedRing(1, 512)) as ring:
        torch.testing.assert_close(ring.read(ring.write(tensors)), tensors, atol=0, rtol=0)


def test_the_standing_array_is_not_copied_and_outlasts_other_messages():
    with closing(SharedRing(1, 1024, standing_size=1024)) as ring:
        ring.standing[:] = 1
        message = ring.write(ring.standing[:])
        assert len(message) < 300
        assert (ring.read(ring.write(np.full(1024, 2, np.uint8))) == 2).all()
        received = ring.read(message)
        assert received.tolist() == [1] * 1024
        assert np.shares_memory(received, ring.standing)
