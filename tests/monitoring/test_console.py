import pytest

BRIEF = ["algo=a2c", "env=Pendulum-v1", "backend=inline", "num_envs=2", "unroll_length=4", "total_steps=24"]


@pytest.mark.parametrize("on_terminal", [False, True], ids=["lines", "panel"])
def test_the_wait_for_a_first_score_is_explained_until_it_comes(command, monkeypatch, on_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(on_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    waiting = command(*BRIEF, "log.every_cycles=1")[1]
    assert ("step 8/24 |" not in waiting) == on_terminal
    if on_terminal:
        assert "No episode has ended yet" in waiting
    else:
        assert waiting.count("No episode has ended yet") == 1

    scored = command(*BRIEF, "log.every_cycles=1", "env.max_episode_steps=2")[1]
    on_screen = scored.rpartition("steps/s")[2] if on_terminal else scored  # a panel is drawn over the one before
    assert "No episode" not in on_screen
