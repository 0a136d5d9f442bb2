from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlzoo.errors import ConfigError
from rlzoo.replay.codec import Codec
from rlzoo.replay.replay import Replay, ReplayConfig
from rlzoo.replay.uniform import UniformConfig, UniformReplay
from rlzoo.unroll import Unroll

from helpers import assert_equal, trainer_for


def random_unroll(length, width, first_id=0):
    """Each column carries its id as its version. Its stacks mostly overlap, as an environment's do."""
    terminated, truncated = torch.rand(2, length, width) < 0.2
    truncated &= ~terminated
    cuts, frames = int(truncated.sum()), torch.randint(256, (length + 3, width, 5, 6), dtype=torch.uint8)
    stacks = torch.stack([frames[t : t + 3].transpose(0, 1) for t in range(length + 1)])
    stacks[1:][terminated] = 9
    floats = dict(zip(["value", "next_value", "reward", "raw_reward"], torch.randn(4, length, width), strict=True))
    return Unroll(
        obs={"camera/left": stacks, "odd": torch.randn(length + 1, width, 2, 1, 3), "n": torch.ones(length + 1, width)},
        final_obs={"camera/left": stacks[1:][truncated], "odd": torch.randn(cuts, 2, 1, 3), "n": torch.randn(cuts)},
        action=torch.randint(3, (length, width, 2)),
        behaviour=torch.randn(length, width, 2, 3),
        **floats,
        terminated=terminated,
        truncated=truncated,
        resets=terminated | truncated,
        state=torch.randn(width, 2),
        final_state=torch.randn(cuts, 2),
        cutoffs=truncated.sum(0),
        version=first_id + torch.arange(width),
        fresh=torch.ones(width, dtype=torch.bool),
    )


def column(unroll, index):
    """One column's tensors, by plain slicing."""
    before, own = int(unroll.truncated[:, :index].sum()), int(unroll.truncated[:, index].sum())
    return {
        key: x[before : before + own] if "final" in key else x[index] if x.ndim == 1 or key == "state" else x[:, index]
        for key, x in unroll.tensors().items()
        if key != "fresh"
    }


@given(
    length=st.integers(1, 6),
    width=st.integers(1, 4),
    capacity=st.integers(1, 9),
    compression=st.sampled_from([None, 0, 9]),
    restart_at=st.integers(0, 7),
)
def test_samples_are_the_newest_columns_exactly_as_inserted(length, width, capacity, compression, restart_at):
    torch.manual_seed(0)
    config = UniformConfig(capacity=capacity * length, compression=compression)
    replay, inserted = UniformReplay(config, num_envs=width, unroll_length=length), []
    for cycle in range(8):
        if cycle == restart_at:
            torch.save(replay.state_dict(), "replay.pt")
            replay = UniformReplay(config, num_envs=width, unroll_length=length)
            replay.load_state_dict(torch.load("replay.pt", weights_only=True))
        fresh = random_unroll(length, width, len(inserted))
        inserted += [column(fresh, index) for index in range(width)]
        replay.add(fresh)
        (batch,) = replay.batches(fresh)
        assert batch.fresh.tolist() == [True] * width + [False] * width
        assert batch.version[:width].tolist() == fresh.version.tolist()
        assert batch.version[width:].min() >= len(inserted) - capacity
        for index, number in enumerate(batch.version):
            assert_equal(column(batch, index), inserted[number])


def test_sampling_is_even():
    replay = UniformReplay(UniformConfig(capacity=5), num_envs=8, unroll_length=1)
    replay.add(random_unroll(1, 8))
    shares = replay.sample(5000).version.bincount() / 5000
    assert shares.tolist() == pytest.approx([0, 0, 0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.02)


@given(width=st.integers(1, 9), batch_size=st.integers(1, 12))
def test_fresh_columns_are_used_once_and_in_order_whatever_the_batch_size(width, batch_size):
    torch.manual_seed(0)
    replay, inserted, seen = Replay(ReplayConfig(batch_size=batch_size), num_envs=width, unroll_length=4), [], []
    for _ in range(5):
        fresh = random_unroll(4, width)
        inserted += [column(fresh, index) for index in range(width)]
        seen += [column(batch, index) for batch in replay.batches(fresh) for index in range(batch_size)]
    assert_equal(seen, inserted[: len(inserted) // batch_size * batch_size])


def test_learning_waits_for_the_fill_and_the_share_is_rounded():
    config = UniformConfig(batch_size=10, share=0.1 + 0.2, min_steps=40)
    replay, counts = UniformReplay(config, num_envs=7, unroll_length=2), []
    for _ in range(4):
        replay.add(fresh := random_unroll(2, 7))
        counts.append([int((~batch.fresh).sum()) for batch in replay.batches(fresh)])
    assert counts == [[], [], [3], [3]]
    with pytest.raises(ConfigError, match="none replayed"):
        UniformReplay(replace(config, share=0.01), num_envs=7, unroll_length=2)


@pytest.mark.parametrize("colour", [False, True])
def test_atari_frames_are_stored_once_and_compressed(colour):
    overrides = ["env=atlantis", "num_envs=2", "unroll_length=32", f"preprocess.atari.grayscale={not colour}"]
    with trainer_for(*overrides, "backend=inline") as trainer:
        unroll = [trainer.collector.collect() for _ in range(3)][-1]
    frame = np.prod(unroll.obs["obs"].shape[3:])
    plain, packed = (sum(map(len, Codec(unroll, level).encode(unroll))) / unroll.steps for level in (None, 0))
    assert frame < plain < 1.15 * frame
    assert packed < frame / 7
    assert_equal(Codec(unroll).decode(Codec(unroll).encode(unroll)).tensors(), unroll.tensors())
