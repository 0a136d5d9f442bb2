from functools import cache

import ale_py
import cv2
import gymnasium
import numpy as np
import pytest

import rlzoo
from rlzoo.envs.atari.config import AtariConfig, AtariFrames
from rlzoo.envs.atari.emulators import Emulators
from rlzoo.envs.atari.native import NativeAtari
from rlzoo.envs.atari.source import Atari

from helpers import trainer_for

gymnasium.register_envs(ale_py)
each_kind = pytest.mark.parametrize("kind", [NativeAtari, Emulators])


def play(envs, steps, seed=0, actions=None):
    rng, history = np.random.default_rng(0), [envs.reset([seed])["obs"][0].copy()]
    for _ in range(steps):
        step = envs.step(rng.integers(actions or envs.action_space.n, size=1))
        flags = bool(step.terminated[0]), bool(step.truncated[0]), bool(step.finished[0])
        history.append((step.obs["obs"].shape, step.obs["obs"].tobytes(), float(step.reward[0]), *flags))
    return history[1:]


def test_the_default_is_the_native_environment():
    assert isinstance(Atari(AtariConfig(game="pong"))(1), NativeAtari)


@pytest.mark.slow
@pytest.mark.parametrize("convention", ["ale", "deepmind"])
def test_logged_returns_are_a_plain_emulators_whole_game_scores(convention):
    """Q*bert's games are short, with several lives and rewards above 1."""
    frames = f"preprocess.atari={{noop_max:0,fire:false,size:[36,36],convention:{convention}}}"
    small = ["num_envs=1", "unroll_length=500", "network.image_layers=[]", "backend=inline", "backend.max_lag=0"]
    with trainer_for("env=qbert", frames, *small) as trainer:
        unroll = trainer.player.transforms.fit(trainer.collector.collect())
    plain, score = gymnasium.make("ALE/Qbert-v5", repeat_action_probability=0), 0
    plain.reset(seed=0)
    (t, _, logged, length, _), *_ = unroll.episodes
    for step in range(t + 1):
        _, reward, over, _, _ = plain.step(int(unroll.action[step]))
        if convention == "deepmind" and unroll.terminated[step] and not over:
            reward += plain.step(0)[1]
        score += reward
    assert over
    assert (logged, length) == (score, t + 1)
    assert unroll.terminated[:t].sum() > 1
    assert unroll.reward.max() == 1 < unroll.raw_reward.max()


@pytest.mark.slow
@pytest.mark.parametrize("convention", ["ale", "deepmind"])
def test_lost_lives_end_episodes_for_learning_while_the_game_goes_on(convention):
    envs = Atari(AtariConfig(game="breakout"), AtariFrames(convention=convention))(1)
    endings = [finished for *_, terminated, _, finished in play(envs, 700) if terminated]
    assert endings[:10] == [False, False, False, False, True] * 2
    play(envs, 60)  # into the middle of a game, which a reset must abandon
    assert [finished for *_, terminated, _, finished in play(envs, 400, seed=1) if terminated][:5] == endings[:5]


@each_kind
def test_the_frame_limit_truncates_and_keeps_the_final_stack(kind):
    envs = kind(AtariConfig(game="pong", max_frames=400), AtariFrames(noop_max=0, fire=False), 1)
    envs.reset([0])
    for _ in range(99):
        before = envs.step(np.array([0])).obs["obs"]
    step = envs.step(np.array([0]))
    assert (step.truncated[0], step.terminated[0], step.finished[0]) == (True, False, True)
    np.testing.assert_array_equal(step.final_obs["obs"][0, :3], before[0, 1:])
    assert not step.obs["obs"][0, :3].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "frames",
    [
        {},
        {"fire": False},
        {"grayscale": False, "size": (60, 48)},
        {"max_pool": False, "frame_skip": 3, "stack": 2},
        {"frame_skip": 1},
    ],
    ids=str,
)
def test_single_emulators_show_what_the_native_environment_does(frames):
    """Recordings rest on this."""
    settings = AtariConfig(game="breakout"), AtariFrames(noop_max=0, **frames), 1
    assert play(Emulators(*settings), 120) == play(NativeAtari(*settings), 120)


def breakout(kind, game, frames):
    envs = kind(AtariConfig(game="breakout", **game), AtariFrames(**{"noop_max": 0} | frames), 1)
    steps = play(envs, 80, actions=4)
    assert steps[0][0][1:] == envs.obs_spaces["obs"].shape
    return steps


@cache
def usual_breakout(kind):
    return breakout(kind, {}, {})


@pytest.mark.slow
@each_kind
@pytest.mark.parametrize(
    ("game", "frames"),
    [
        *(({key: value}, {}) for key, value in {"sticky_actions": 0.25, "full_action_space": True}.items()),
        *(({}, {key: value}) for key, value in {"frame_skip": 2, "max_pool": False, "stack": 3, "fire": False}.items()),
        *(({}, {key: value}) for key, value in {"noop_max": 30, "life_ends_episode": False, "size": (42, 50)}.items()),
    ],
    ids=str,
)
def test_every_setting_changes_the_game(kind, game, frames):
    assert breakout(kind, game, frames) != usual_breakout(kind)


@pytest.mark.slow
@each_kind
def test_seeds_decide_the_start(kind):
    envs = kind(AtariConfig(game="space_invaders", sticky_actions=0.25), AtariFrames(), 1)
    assert play(envs, 50, seed=1) == play(envs, 50, seed=1) != play(envs, 50, seed=2)


def test_deepminds_convention_matches_the_wrappers_written_out():
    raw = gymnasium.make("BreakoutNoFrameskip-v4")

    def repeat(action):
        steps = [raw.step(action) for _ in range(4)]
        gray = cv2.cvtColor(np.maximum(steps[2][0], steps[3][0]), cv2.COLOR_RGB2GRAY)
        return cv2.resize(gray, (84, 84), interpolation=cv2.INTER_AREA), sum(s[1] for s in steps), steps[3][4]["lives"]

    def fire():
        repeat(1)
        return [repeat(2)[0]] * 4

    envs = Atari(AtariConfig(game="breakout"), AtariFrames(convention="deepmind", noop_max=1))(1)
    raw.reset(seed=0)
    raw.step(0)
    stack, lives, rng = fire(), 5, np.random.default_rng(0)
    np.testing.assert_array_equal(envs.reset([0])["obs"][0], stack)
    while lives > 1:
        step = envs.step(actions := rng.integers(4, size=1))
        frame, reward, left = repeat(actions[0])
        stack = [*stack[1:], frame]
        if left < lives:
            repeat(0)
            stack = fire()
        assert (step.reward[0], step.terminated[0]) == (reward, left < lives)
        np.testing.assert_array_equal(step.obs["obs"][0], stack)
        lives = left


def test_an_action_out_of_range_raises_where_ale_would_hang():
    envs = NativeAtari(AtariConfig(game="pong"), AtariFrames(), 1)
    envs.reset([0])
    with pytest.raises(ValueError, match="from 0 to 5"):
        envs.step(np.array([6]))


@pytest.mark.slow
def test_a_games_variant_is_the_emulators():
    frames, screens = AtariFrames(noop_max=0, fire=False, frame_skip=1), []
    for variant in ({}, {"mode": 12}, {"difficulty": 1}):
        envs = Atari(AtariConfig(game="breakout", **variant), frames)(1, render=True)
        envs.reset([0])
        envs.step(np.zeros(1, int))
        theirs = gymnasium.make("ALE/Breakout-v5", frameskip=1, repeat_action_probability=0, **variant)
        theirs.reset(seed=0)
        np.testing.assert_array_equal(envs.render(), theirs.step(0)[0])
        screens.append(envs.games[0].ale.getRAM().tobytes())
    assert len(set(screens)) == 3
    with pytest.raises(rlzoo.ConfigError, match="not one of pong's"):
        rlzoo.compose("env=pong", "env.mode=77")
