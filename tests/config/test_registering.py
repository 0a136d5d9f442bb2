import pytest

import rlzoo
from rlzoo import registry
from rlzoo.algos.ppo import PPO
from rlzoo.schema import settings


class Plain:
    rate = 0.1


class Undecorated(PPO.Config):
    rate: float = 0.1


@settings
class Named:
    name: str = "mine"


@pytest.mark.parametrize(
    ("group", "part", "message"),
    [
        ("env", lambda: None, "must be a class"),
        ("algo", Plain, "Plain.Config must be a class with the decorator"),
        ("algo", type("Mine", (PPO,), {"Config": Plain}), "Mine.Config must be a class with the decorator"),
        ("algo", type("Mine", (PPO,), {"Config": PPO.Config()}), "Mine.Config must be a class with the decorator"),
        ("algo", type("Mine", (PPO,), {"Config": Undecorated}), "its own settings would be ignored"),
        ("algo", type("Mine", (PPO,), {"Config": Named}), "a setting called `name`"),
    ],
    ids=["function", "no_config", "plain_config", "instance", "undecorated", "name"],
)
def test_a_part_that_cannot_work_is_refused_and_not_kept(group, part, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.register(group, "unfit")(part)
    assert "unfit" not in registry.parts(group)


def test_a_part_is_not_passed_over_for_a_built_in_file_of_its_name(monkeypatch):
    monkeypatch.setitem(registry.parts("algo"), "rnd", type("Mine", (PPO,), {}))
    with pytest.raises(rlzoo.ConfigError, match="algo=rnd is built in"):
        rlzoo.compose("algo=rnd", "env=cartpole")
