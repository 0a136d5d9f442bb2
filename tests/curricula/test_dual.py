from collections import Counter
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import rlzoo
from rlzoo.curricula.editor import EditorConfig, choose_parents, ease
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.regret import regret
from rlzoo.unroll import Episode

from helpers import assert_equal, payouts, sort_of, trainer_for, turns

SMALL_BUFFER = ["curriculum.buffer.capacity=8", "curriculum.buffer.schedule=fixed", "curriculum.buffer.replay_prob=0.5"]


def outcome(envs, levels=1):
    """Make one from each environment's list of (length, return)."""
    episodes = [
        Episode(sum(length for length, _ in row[: number + 1]) - 1, index, score, length, {})
        for index, row in enumerate(envs)
        for number, (length, score) in enumerate(row)
    ]
    return Outcome(SimpleNamespace(episodes=episodes, width=len(envs), length=6), np.zeros((len(envs), levels)))


def first_levels(turn):
    return turn.unroll.obs["obs"][0, :, :2].numpy()


def test_regret_is_the_antagonists_best_less_the_agents_mean():
    agent = outcome([[(1, 0.2), (1, 0.6)], [(1, 0.9), (1, 0.1)], [], [(1, -2)]])
    antagonist = outcome([[(1, 0.1), (1, 0.9)], [(1, 0.3), (1, 0.1)], [(1, 0.5)], [(1, -1), (1, -3)]])
    assert regret("paired", agent, antagonist) == pytest.approx([0.5, 0, 0.5, 1])
    assert regret("flexible", agent, antagonist) == pytest.approx([0.5, 0.7, 0.5, 1])


def test_a_parents_ease_comes_from_its_own_episodes():
    played = outcome([[(2, 0.5), (1, 9), (2, 0.7)], [], [(6, 1)]], levels=2)
    errors = np.array([[0.1, -0.1, 9, 0.3, 0.3, 9], [0.2] * 6, [5] * 6]).T
    assert ease(EditorConfig(), played, errors) == pytest.approx([0.4, -0.2, 0])
    assert ease(EditorConfig(error_cap=None), played, errors)[2] == pytest.approx(-4)


@pytest.mark.parametrize(
    ("parents", "eases", "expected"),
    [
        ("hard", [5, 0, 4, 1, 3, 2], [1, 3, 5, 4, 1, 3]),
        ("easy", [5, 0, 4, 1, 3, 2], [0, 2, 4, 5, 0, 2]),
        ("hard", [1, 0, 2], [1, 1, 1]),
        ("easy", [1, 0, 2], [2, 2, 2]),
        ("batch", [1, 0, 2], [0, 1, 2]),
    ],
)
def test_parents_are_the_four_hardest_or_easiest_for_any_number_of_environments(parents, eases, expected):
    assert choose_parents(EditorConfig(parents=parents), np.array(eases)).tolist() == expected


@pytest.mark.parametrize("lookahead", [1, 3])
def test_each_score_goes_to_the_level_that_earned_it(lookahead):
    """The best return that a level is noted to have had must be its own pay."""
    with payouts("algo=accel", *SMALL_BUFFER, f"curriculum.lookahead={lookahead}") as trainer:
        buffer, changes = trainer.curriculum.scored["agent"].buffer, 0
        for turn in turns(trainer, 30):
            np.testing.assert_allclose(buffer.notes[: buffer.size, 0], buffer.levels[: buffer.size, 1], rtol=1e-6)
            obs = turn.unroll.obs["obs"].numpy()
            assert (obs[0, :, 2] == 0).all()
            assert ((obs[1:, :, 2] == 0) == turn.unroll.ended.numpy()).all()
            changed = (obs[1:, :, 1] != obs[:-1, :, 1]).sum()
            changes += changed
            if sort_of(turn) == "replayed":
                assert set(obs[..., 1].ravel()) <= set(np.float32(buffer.levels[:, 1]))
            else:
                assert not changed
        assert bool(changes) == (lookahead > 1)


def test_only_levels_that_were_reached_count_as_draws():
    with payouts("algo=plr", *SMALL_BUFFER) as trainer:
        buffer, clock = trainer.curriculum.scored["agent"].buffer, 0
        for turn in turns(trainer, 12):
            starts = int((turn.unroll.obs["obs"][:-1, :, 2] == 0).sum())
            assert buffer.clock - clock == (starts if sort_of(turn) == "replayed" else 4)
            clock = buffer.clock


def test_an_episode_cut_by_the_unrolls_end_is_not_scored_and_a_short_unroll_is_warned_of(caplog):
    with payouts("algo=plr", "unroll_length=3", "curriculum.buffer.replay_prob=0") as trainer:
        proposed = np.concatenate([first_levels(turn) for turn in turns(trainer, 10)])
        held = trainer.curriculum.scored["agent"].buffer.arrays()["levels"]
    np.testing.assert_array_equal(np.float32(held), proposed[proposed[:, 0] <= 3])
    assert "never finish" in caplog.text


@pytest.mark.parametrize("bootstraps", [True, False])
def test_an_episode_that_meets_the_step_limit_is_scored_with_or_without_a_bootstrap(bootstraps):
    options = ["env.longest=1000", "unroll_length=8", "algo.gamma=0.9", "algo.lam=1", "curriculum.buffer.score=gae"]
    with payouts("algo=robust_plr", *options, *["preprocess=terminal_time_limit"] * (not bootstraps)) as trainer:
        (turn,), policy = turns(trainer, 1), trainer.player.policy
        scores = trainer.curriculum.scored["agent"].buffer.arrays()["scores"]
    final = torch.cat([turn.unroll.obs["obs"][0, :, :2], torch.full((4, 1), 8)], 1)
    last_value = bootstraps * policy.value(policy.step({"obs": final}, policy.initial_state(4))[0])[:, 0].detach()
    targets = 0.9 ** torch.arange(8, 0, -1)[:, None] * last_value
    np.testing.assert_allclose(scores, (targets - turn.unroll.value[..., 0]).mean(0), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo algo.popart=true", "vtrace", "a2c"])
def test_a_robust_runs_weights_move_only_on_replayed_levels(algo, monkeypatch):
    passes, differentiate = [], torch.autograd.grad
    monkeypatch.setattr(torch.autograd, "grad", lambda *a, **k: passes.append(1) or differentiate(*a, **k))
    settings = [*f"algo={algo}".split(), "curriculum=accel", "curriculum.buffer.score=value_l1", *SMALL_BUFFER]
    with trainer_for("env=payouts", "backend=inline", "num_envs=4", *settings) as trainer:
        policy, seen = trainer.player.policy, Counter()
        before = deepcopy(policy.state_dict())
        for turn in turns(trainer, 12):
            moved = any(not torch.equal(before[name], tensor) for name, tensor in policy.state_dict().items())
            seen[sort_of(turn), moved, bool(passes)] += 1
            before, passes[:] = deepcopy(policy.state_dict()), []
    assert set(seen) == {("new", False, False), ("edited", False, False), ("replayed", True, True)}


def test_children_are_edits_of_the_hardest_parents_and_one_deeper():
    settings = ["curriculum.editor.parents=hard", "curriculum.editor.error_cap=1e-9", "curriculum.buffer.min_fill=0.01"]
    with payouts("algo=accel", "num_envs=6", "curriculum.buffer.schedule=fixed", *settings) as trainer:
        buffer, deepest = trainer.curriculum.scored["agent"].buffer, 0
        for turn in turns(trainer, 15):
            levels = trainer.curriculum.recent[sort_of(turn)]
            depths = buffer.depths[[buffer.find(level) for level in levels]]
            if sort_of(turn) == "replayed":
                hardest = np.argsort(levels[:, 1], kind="stable")[[0, 1, 2, 3, 0, 1]]
                parents, parent_depths = levels[hardest], depths[hardest]
            elif sort_of(turn) == "edited":
                np.testing.assert_allclose(levels, parents, atol=1e-5)
                assert sorted(depths) == sorted(parent_depths + 1)
                deepest = max(deepest, *depths)
        expected = buffer.probabilities() @ buffer.depths[: buffer.size]
        assert trainer.curriculum.metrics()["buffer/edit_depth"] == pytest.approx(expected)
    assert deepest > 1


def test_unsolvable_levels_are_played_but_can_be_kept_out():
    with payouts("algo=plr", "curriculum.buffer.reject_unsolvable=true", "env.solvable_from=0.3") as trainer:
        played = np.concatenate([first_levels(turn) for turn in turns(trainer, 10)])[:, 1]
        held = trainer.curriculum.scored["agent"].buffer.arrays()["levels"][:, 1]
    assert played.min() < 0.3
    np.testing.assert_array_equal(np.float32(held), played[played > 0.3])


def test_a_teacher_learns_only_on_cycles_that_it_designed():
    with payouts("algo=repaired", *SMALL_BUFFER) as trainer:
        cycles = {tuple((turn.name, sort_of(turn), turn.learn) for turn in turns(trainer, 1)) for _ in range(12)}
    assert cycles == {
        (("agent", "new", False), ("antagonist", "new", False), ("teacher", None, True)),
        (("agent", "replayed", True), ("antagonist", "replayed", True)),
    }


@pytest.mark.parametrize(("scored_by", "owners"), [("each", ["agent", "antagonist"]), ("antagonist", ["antagonist"])])
def test_each_buffer_is_scored_by_its_own_student_as_a_mean_over_steps(scored_by, owners):
    with payouts("algo=repaired", f"curriculum.buffer.scored_by={scored_by}", "unroll_length=8") as trainer:
        played = {turn.name: turn.unroll for turn in turns(trainer, 1)}
        assert list(trainer.curriculum.scored) == owners
        for name, replay in trainer.curriculum.scored.items():
            held = replay.buffer.arrays()
            values = [
                played[name].value[: int(np.ceil(n)), index].mean() for index, n in enumerate(held["levels"][:, 0])
            ]
            np.testing.assert_allclose(held["scores"], held["levels"][:, 1] - values, atol=1e-5)


def test_paired_regret_scores_the_level_that_both_students_played():
    with payouts(
        "algo=accel_paired",
        "env.luck=1",
        *SMALL_BUFFER,
        "curriculum.buffer.capacity=1000",
        "curriculum.buffer.min_fill=0",
    ) as trainer:
        buffer, sorts = trainer.curriculum.scored["agent"].buffer, set()
        for _ in range(8):
            *_, agent, antagonist = turns(trainer, 1)
            np.testing.assert_array_equal(first_levels(agent), first_levels(antagonist))
            for index, level in enumerate(trainer.curriculum.recent[sort_of(agent)]):
                ours, theirs = (
                    [e.score for e in t.unroll.episodes if e.env_index == index] for t in (agent, antagonist)
                )
                assert buffer.scores[buffer.find(level)] == pytest.approx(max(0, max(theirs) - np.mean(ours)))
            sorts.add(sort_of(agent))
    assert sorts == {"new", "edited"}


@pytest.mark.parametrize("mutual", [True, False])
def test_cloning_adds_the_divergence_from_the_other_student_on_its_beat(mutual):
    cloning = f"curriculum.cloning={{weight:0.5,every:2,mutual:{mutual}}}"
    with payouts("algo=cloned_paired", cloning, "network.policy_gain=3", "optimizer.lr=1e-12") as trainer:
        players, cloned = trainer.curriculum.players, []
        for turn in turns(trainer, 4):
            if "cloning" in turn.metrics:
                cloned.append((trainer.progress.cycles, turn.name))
                other = players["antagonist" if turn.name == "agent" else "agent"].policy
                model = other(turn.unroll.acted_obs, turn.unroll.state, turn.unroll.resets)[0]
                p, q = (torch.distributions.Categorical(logits=x) for x in (model, turn.unroll.behaviour))
                assert turn.metrics["cloning"] == pytest.approx(
                    0.5 * torch.distributions.kl_divergence(p, q).mean().item(), rel=1e-4
                )
    assert cloned == [(cycle, name) for cycle in (1, 3) for name in ["agent", "antagonist"][: 1 + mutual]]


def test_students_share_reward_statistics_and_each_unroll_starts_afresh():
    with payouts("algo=paired", "preprocess=normalize_reward", "network.core=gru", "network.core_size=4") as trainer:
        scaler, sums = trainer.player.transforms["normalize_reward"], []
        for turn in turns(trainer, 2):
            if turn.name != "teacher":
                assert_equal(turn.unroll.state, torch.zeros(4, 4))
                sums.append(turn.unroll.reward.flatten())  # only last steps pay, so these are the running sums too
                scaler.running_return.fill_(100)
    assert scaler.moments.variance.item() == pytest.approx(torch.cat(sums).var(correction=0).item(), rel=1e-3)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("algo=plr env=cartpole", "CartPole has none"),
        ("algo=paired env=gym env.id=CartPole-v1", "no design process"),
        ("algo=alp_gmm env=maze env.mazes=[Labyrinth]", "no design process"),
        ("algo=accel env=gym env.id=CartPole-v1", "edits levels"),
        ("algo=sfl env=gym env.id=Pendulum-v1", "do not define success"),
        ("algo=plr env=maze backend.max_lag=1", "max_lag=0"),
        ("algo=robust_plr env=maze curriculum.buffer.replay_prob=0", "scores and replays"),
        ("algo=accel env=maze curriculum.editor.edits=0", "curriculum.editor.edits"),
        ("algo=plr env=maze curriculum.buffer.schedule=sometimes", "'fixed' or 'proportionate'"),
        ("algo=plr env=maze curriculum.buffer.capacty=5", "Did you mean 'curriculum.buffer.capacity'"),
        ("algo=plr env=maze curriculum.buffer.capacity=1e12", "MB of memory"),
        ("algo=plr env=maze curriculum.buffer.score=sequential", "level_set"),
        ("algo=plr env=maze curriculum.cloning={}", "need an antagonist"),
        ("algo=plr env=gym env.id=Pendulum-v1 curriculum.buffer.score=min_margin", "Discrete actions"),
        ("algo=paired env=maze curriculum.teacher.algo.epoks=2", "curriculum.teacher.algo.epochs"),
        ("algo=dr env=maze test.levels=[Labirinth]", "Did you mean 'Labyrinth'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(overrides, reason, tmp_path):
    with pytest.raises(rlzoo.ConfigError, match=reason):
        rlzoo.train(*overrides.split(), "backend=inline", "run_dir=run")
    assert not (tmp_path / "run").exists()


def test_best_returns_stay_in_the_units_of_the_normalised_rewards():
    """A toy level pays the same in every episode, so its best return is its pay over the present scale."""
    settings = ["preprocess=normalize_reward", "preprocess.normalize_reward.clip=1e6"]
    with payouts("algo=plr", *SMALL_BUFFER, *settings) as trainer:
        scales = [trainer.player.transforms.reward_scale for _ in turns(trainer, 10)]
        held = trainer.curriculum.scored["agent"].buffer.arrays()
    assert scales[-1] != pytest.approx(scales[0], rel=0.01)
    np.testing.assert_allclose(held["notes"][:, 0], held["levels"][:, 1] / scales[-1], rtol=1e-5)
