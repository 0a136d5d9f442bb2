import io

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from rlzoo.runs import plain_values, saved_spaces

SPACES = [
    Box(0, 255, (4, 6, 6), np.uint8),
    Box(np.array([-np.inf, 0.1]), np.array([3, np.inf]), dtype=np.float64),
    Box(-1, 1, ()),
    Box(0, 1, (2,), bool),
    Discrete(3, start=-1, dtype=np.int32),
    MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [2, 3]]),
    MultiBinary(3),
    MultiBinary([2, 3]),
]


@pytest.mark.parametrize("space", [*SPACES, Dict([("z", Tuple(SPACES)), ("a", Discrete(2))])])
def test_a_space_comes_back_from_a_file_as_it_was(space):
    file = io.BytesIO()
    torch.save(saved_spaces.describe_all({"a/b": space}, space), file)
    file.seek(0)
    obs_spaces, action_space = saved_spaces.rebuild_all(plain_values.load(file))
    assert (obs_spaces, action_space) == ({"a/b": space}, space)
    assert repr(action_space) == repr(space)
