import weakref
from dataclasses import replace
from itertools import pairwise

import hypothesis
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine, minkowski
from scipy.special import softmax
from scipy.stats import entropy

from rlzoo.replay.buffer import Buffer
from rlzoo.replay.buffered import Buffered, BufferedConfig
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.distances import distance
from rlzoo.replay.replay import Lens, Replay, ReplayConfig
from rlzoo.replay.sampling import by_strategy
from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Unroll

from helpers import assert_equal, learn, trainer_for


def random_unroll(length, width, first_id=0):
    """Each trajectory carries its id as its version. Its stacks mostly overlap, as an environment's do."""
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


def trajectory(unroll, index):
    """One trajectory's tensors, by plain slicing."""
    before, own = int(unroll.truncated[:, :index].sum()), int(unroll.truncated[:, index].sum())
    return {
        key: x[before : before + own] if "final" in key else x[index] if x.ndim == 1 or key == "state" else x[:, index]
        for key, x in unroll.tensors().items()
        if key != "fresh"
    }


LENS = Lens(
    features=lambda unroll: unroll.obs["odd"][:-1].flatten(2),
    value_errors=lambda unroll: unroll.reward,
)


def make(width, length, lens=LENS, **settings):
    return Buffered(
        BufferedConfig(**{"feature_size": None} | settings), num_envs=width, unroll_length=length, lens=lens
    )


def reloaded(replay, width, length):
    torch.save(replay.state_dict(), "replay.pt")
    fresh = Buffered(replay.config, num_envs=width, unroll_length=length, lens=LENS)
    fresh.load_state_dict(torch.load("replay.pt", weights_only=True))
    replay.close()
    return fresh


def held(replay, name="main", number=0):
    storage = replay.pools[name].buffers[number].storage
    return storage.decode(storage.blocks).version.tolist() if len(storage) else []


def drift(stored):
    return (stored["obs/odd"][:-1].flatten(1) - stored["extras/features"].half().float()).norm().item()


@given(
    length=st.integers(1, 4),
    width=st.integers(1, 3),
    capacity=st.integers(3, 7),
    compression=st.sampled_from([None, 0, 16]),
    restart_at=st.integers(0, 7),
    insertion=st.sampled_from(["oldest", "priority", "elite"]),
    sampling=st.sampled_from(["uniform", "proportional", "elite", "attentive"]),
    prefetch=st.integers(0, 2),
)
@hypothesis.settings(max_examples=100)
@pytest.mark.slow
def test_every_buffer_holds_what_a_plain_list_would(
    length, width, capacity, restart_at, insertion, prefetch, compression, sampling
):
    rest = {"compression": compression, "sampling": sampling}
    torch.manual_seed(0)
    replay = make(
        width, length, capacity=capacity * length, insertion=insertion, prefetch=prefetch, priority="reward", **rest
    )
    inserted, model, lately = [], [], []
    cost = {
        "oldest": int,
        "priority": lambda n: inserted[n]["raw_reward"].sum(),
        "elite": lambda n: -drift(inserted[n]),
    }
    for cycle in range(8):
        replay = reloaded(replay, width, length) if cycle == restart_at else replay
        fresh = random_unroll(length, width, len(inserted))
        fresh.extras["features"] = torch.randn(length, width, 6)
        for index in range(width):
            if len(model) == capacity:
                model.remove(min(model, key=cost[insertion]))
            model.append(len(inserted))
            inserted.append(trajectory(fresh, index))
        replay.add(fresh, fresh)
        assert sorted(held(replay)) == model
        (batch,) = replay.batches(fresh)
        replay.update_priorities(batch)
        lately = [*lately, set(model)][-1 - prefetch :]
        assert batch.fresh.tolist() == [True] * width + [False] * width
        assert batch.version[:width].tolist() == fresh.version.tolist()
        assert set(batch.version[width:].tolist()) <= lately[0]
        for index, number in enumerate(batch.version):
            assert_equal(
                trajectory(batch, index), {k: x for k, x in inserted[number].items() if k != "extras/features"}
            )
    replay.close()


def drawn_fractions(replay, fresh, rounds=20):
    versions = torch.cat([batch.version[~batch.fresh] for _ in range(rounds) for batch in replay.batches(fresh)])
    return (versions.bincount(minlength=fresh.width) / len(versions)).tolist()


def test_uniform_sampling_is_even():
    replay, fresh = make(8, 1, capacity=5, share=1, batch_size=250), random_unroll(1, 8)
    replay.add(fresh, fresh)
    assert drawn_fractions(replay, fresh) == pytest.approx([0, 0, 0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.02)


def test_proportional_sampling_follows_priorities_as_they_change_and_negative_ones_count_as_zero():
    replay, fresh = (
        make(4, 1, capacity=5, share=1, batch_size=250, sampling="proportional", priority="reward"),
        random_unroll(1, 4),
    )
    replay.add(fresh, replace(fresh, extras={"bonus": torch.tensor([[1.0, 4, 25, -9]])}))
    assert drawn_fractions(replay, fresh) == pytest.approx([1 / 8, 2 / 8, 5 / 8, 0], abs=0.02)
    (batch,) = replay.batches(fresh)
    replay.update_priorities(replace(batch, extras={"bonus": 9.0 * (batch.version[None] < 2)}))
    assert drawn_fractions(replay, fresh) == pytest.approx([0.5, 0.5, 0, 0], abs=0.02)


def test_a_late_priority_does_not_reach_the_trajectory_that_has_taken_the_index():
    buffer = Buffer(BufferConfig(sampling="proportional"), 1, LENS)
    buffer.insert([b"old"], [1.0])
    tickets = buffer.order(1).tickets
    buffer.insert([b"new"], [2.0])
    buffer.prioritize(tickets, np.array([7.0]))
    assert buffer.sampling.sums.root == pytest.approx(2**0.5)


def test_age_is_tracked_through_evictions_by_priority():
    buffer = Buffer(config := BufferConfig(insertion="priority"), 3, LENS)
    buffer.insert([b"a", b"b", b"c", b"d", b"e"], [-1.0, 5, -2, 9, 9])
    assert buffer.storage.blocks == [b"e", b"b", b"d"]
    config.drop_probability = 0
    buffer.insert([b"f", b"g"], [99.0, 0])
    assert buffer.storage.blocks == [b"e", b"f", b"g"]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("nearest", "ab"), ("nearest_of_groups", "ad"), ("least_used", "bc"), ("least_used_of_groups", "bf")],
)
def test_the_four_strategies(strategy, expected):
    names, uses = np.array(list("fcaebd")), np.array([1, 1, 3, 2, 1, 2])
    assert "".join(names[by_strategy(strategy, np.array([ord(name) for name in names]), uses, 2)]) == expected


def test_groups_take_in_the_farthest_candidates():
    assert by_strategy("least_used_of_groups", np.arange(5), np.array([1, 1, 2, 2, 1]), 2).tolist() == [0, 4]


@pytest.mark.parametrize("name", ["norm", "cosine", "kl"])
def test_distances_match_scipys(name):
    current, reference = torch.randn(2, 3, 4, 5, dtype=torch.float64)
    plain = {
        "norm": lambda p, q: minkowski(p.ravel(), q.ravel(), 3),
        "cosine": lambda p, q: cosine(p.ravel(), q.ravel()),
        "kl": lambda p, q: entropy(softmax(p, 1), softmax(q, 1), axis=1).sum(),
    }[name]
    expected = [plain(current[:, index].numpy(), reference[:, index].numpy()) for index in range(4)]
    assert distance(BufferConfig(distance=name, p=3), current, reference).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("sampling", ["elite", "attentive"])
def test_ranked_sampling_takes_the_nearest_in_one_pass_then_spreads_its_uses(sampling):
    passes, fresh = [], random_unroll(2, 6)
    lens = LENS._replace(features=lambda unroll: passes.append(unroll.width) or LENS.features(unroll))
    replay = make(6, 2, lens, share=1, batch_size=2, sampling=sampling, oversampling=3)
    features = LENS.features(fresh)
    fresh.extras["features"] = features + torch.tensor([3.0, 1, 5, 2, 6, 4])[:, None]
    replay.add(fresh, fresh)
    reference = fresh.extras["features"] if sampling == "elite" else features[-1, -1]
    expected = (features - reference).norm(dim=(0, 2)).argsort().tolist()
    assert [n for _ in range(3) for batch in replay.batches(fresh) for n in batch.version.tolist()] == expected
    assert passes == [6 + (sampling == "attentive")] * 3


def test_oversampling_anneals_to_plain_draws_with_distinct_candidates_and_resumes_where_it_was():
    replay, fresh = (
        make(9, 1, share=1, batch_size=2, sampling="attentive", oversampling=4, anneal_draws=4),
        random_unroll(1, 9),
    )
    replay.add(fresh, fresh)
    counts = []
    for _ in range(5):
        replay = reloaded(replay, 9, 1)
        indices = replay.pools["main"].buffers[0].order(2).tickets[:, 0]
        counts.append(len(indices))
        assert len(indices) == 2 or len(set(indices)) == len(indices)
    assert counts == [6, 5, 3, 2, 2]


@given(length=st.integers(1, 5), capacity=st.integers(1, 4), classes=st.sampled_from(["all", "rewarding"]),
       compression=st.sampled_from([None, 0]), restart_at=st.integers(0, 9))  # fmt: skip
def test_poers_classes_hold_what_plain_lists_would(length, capacity, classes, compression, restart_at):
    torch.manual_seed(length * capacity)
    replay = make(2, length, capacity=capacity * length, classes=classes, compression=compression)
    rewarded, leading, unrewarded, pending = [], [], [], [[], []]
    for cycle in range(10):
        replay = reloaded(replay, 2, length) if cycle == restart_at else replay
        fresh = random_unroll(length, 2, 2 * cycle)
        fresh.raw_reward = (torch.rand(length, 2) < 0.15).float()
        replay.add(fresh, replace(fresh, reward=-fresh.raw_reward))
        for env in range(2):
            steps = []
            for t in range(length):
                steps.append(t)
                if fresh.resets[t, env] or t == length - 1:
                    segment, paid, steps = (2 * cycle + env, steps), fresh.raw_reward[steps, env].sum() > 0, []
                    pending[env] = (pending[env] + [segment] * (not paid))[-capacity:]
                    rewarded += [segment] * bool(paid)
                    if paid or fresh.resets[t, env]:
                        (leading if paid else unrewarded if classes == "all" else []).extend(pending[env])
                        pending[env] = []
        for buffer, expected in zip(replay.pools["main"].buffers, (rewarded, leading, unrewarded), strict=True):
            trajectories = [buffer.storage.decode([block]) for block in buffer.storage.blocks]
            stored = [(x.version.item(), x.valid[:, 0].nonzero()[:, 0].tolist()) for x in trajectories]
            assert sorted(stored) == sorted(expected[-capacity:])


def test_poer_draws_each_class_alike_in_poisson_numbers_once_it_has_started():
    replay, fresh = make(10, 1, classes="all", share=0, poisson_mean=0.5, start_step=200), random_unroll(1, 10)
    fresh.resets[:], fresh.raw_reward[:] = True, torch.arange(10) == 0
    replay.add(fresh, fresh)
    assert [len(list(replay.batches(fresh))) for _ in range(20)] == [1] * 20
    assert drawn_fractions(replay, fresh, 400) == pytest.approx([0.5] + [0.5 / 9] * 9, abs=0.03)
    assert replay.metrics()["replay_ratio"] == pytest.approx(0.5 * 400 / 420, abs=0.04)


def test_any_buffers_mix_by_their_shares_and_report_age_and_drops():
    more = {"long": BufferConfig(share=0.2, min_steps=10), "poer": BufferConfig(share=0.1, classes="all")}
    replay = make(4, 2, batch_size=10, capacity=8, share=0.1 + 0.2, more=more)
    for cycle in range(6):
        fresh = random_unroll(2, 4)
        fresh.version[:], fresh.raw_reward[:] = cycle, 1
        replay.add(fresh, fresh)
        batches = list(replay.batches(fresh))
        assert [batch.fresh.tolist() for batch in batches] == [[True] * 4 + [False] * 6] * (cycle > 0)
    assert batches[0].version[:7].tolist() == [5] * 7
    assert batches[0].valid[:, :9].all()
    assert replay.metrics()["replay_age"] == pytest.approx(5 - batches[0].version[4:].double().mean().item())
    assert replay.metrics()["replay_dropped"] == 8


def test_without_a_fresh_share_each_unroll_makes_a_set_number_of_batches():
    replay, fresh = make(2, 2, share=1, batches=3), random_unroll(2, 2)
    replay.add(fresh, fresh)
    assert [batch.fresh.tolist() for batch in replay.batches(fresh)] == [[False, False]] * 3


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"batch_size": 10, "share": 0.01}, "none replayed"),
        ({"share": 0}, "nothing would be replayed"),
        ({"more": {"other": {"share": 0.6}}}, "sum to at most 1"),
        ({"sampling": "elite", "capacity": 4}, "fewer than the 7 trajectories"),
        ({"capacity": 10**15}, "MB of memory is free"),
    ],
)
def test_impossible_buffers_are_refused(settings, reason):
    with pytest.raises(ValueError, match=reason):
        make(7, 2, **settings)


def test_actors_features_are_stored_compactly_and_have_not_drifted_until_the_network_has():
    with trainer_for(
        "algo=vtrace", "env=cartpole", "replay=elite", "network.vector_layers=[32]", "replay.feature_size=8"
    ) as trainer:
        pool, unroll = trainer.player.replay.pools["main"], trainer.collector.collect()
        trainer.player.replay.add(unroll, unroll)
        stored = pool.buffers[0].storage.decode(pool.buffers[0].storage.blocks)
        before = pool.buffers[0].sampling.distances(stored)
        learn(trainer)
        assert before.max() < 0.05 < 1 < pool.buffers[0].sampling.distances(stored).min()
    assert (stored.extras["features"].shape[2], stored.extras["features"].dtype) == (8, torch.float16)


@given(width=st.integers(1, 9), batch_size=st.integers(1, 12))
def test_fresh_trajectories_are_used_once_and_in_order_whatever_the_batch_size(width, batch_size):
    torch.manual_seed(0)
    replay, inserted, seen = Replay(ReplayConfig(batch_size=batch_size), num_envs=width, unroll_length=4), [], []
    for _ in range(5):
        fresh = random_unroll(4, width)
        inserted += [trajectory(fresh, index) for index in range(width)]
        seen += [trajectory(batch, index) for batch in replay.batches(fresh) for index in range(batch_size)]
    assert_equal(seen, inserted[: len(inserted) // batch_size * batch_size])


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.slow
def test_atari_frames_are_stored_once_and_compressed(colour):
    overrides = ["env=atlantis", "num_envs=2", "unroll_length=32", f"preprocess.atari.grayscale={not colour}"]
    with trainer_for(*overrides, "backend=inline") as trainer:
        unroll = [trainer.collector.collect() for _ in range(3)][-1]
    frame = np.prod(unroll.obs["obs"].shape[3:])
    plain, packed = (sum(map(len, Codec(unroll, level).encode(unroll))) / unroll.steps for level in (None, 0))
    assert frame < plain < 1.15 * frame
    assert packed < frame / 7
    assert_equal(Codec(unroll).decode(Codec(unroll).encode(unroll)).tensors(), unroll.tensors())


@pytest.mark.slow
def test_a_higher_compression_level_stores_frames_in_fewer_bytes():
    with trainer_for("env=atlantis", "num_envs=1", "unroll_length=32", "backend=inline") as trainer:
        unroll = [trainer.collector.collect() for _ in range(3)][-1]
    sizes = [len(Codec(unroll, level).encode(unroll)[0]) for level in (None, 0, 3, 9, 12)]
    assert all(larger > smaller for larger, smaller in pairwise(sizes))


def test_a_closed_run_frees_its_buffers_though_something_still_holds_it():
    with trainer_for("algo=vtrace", "env=cartpole", "replay.min_steps=0", "replay.prefetch=1") as trainer:
        for _ in range(3):
            learn(trainer)
        storage = weakref.ref(trainer.player.replay.pools["main"].buffers[0].storage)
        assert storage().bytes > 0
    assert storage() is None
