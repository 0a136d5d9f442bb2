import pytest

import rlzoo
from rlzoo.config.composition import typed
from rlzoo.monitoring.trackers.redaction import redacted


@pytest.mark.parametrize(
    "name", ["password", "API_KEY", "apiKey", "hf_token", "X-Auth", "client_secret", "credentials", "key", "sim_key"]
)
def test_an_argument_with_the_name_of_a_secret_is_hidden_at_any_depth(name):
    settings = {"env": {"wrappers": [{"kwargs": {"server": {name: {"a": 1}, "port": 80}}}]}}
    assert redacted(settings) == {"env": {"wrappers": [{"kwargs": {"server": {name: "<hidden>", "port": 80}}}]}}
    assert settings["env"]["wrappers"][0]["kwargs"]["server"][name] == {"a": 1}


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("tcp://me:p@ss@sim:80/a@b", "tcp://<hidden>@sim:80/a@b"),
        ("https://sim/world?size=3&access_token=abc&x=1", "https://sim/world?size=3&access_token=<hidden>&x=1"),
        ("sim --password=abc --fast", "sim --password=<hidden> --fast"),
        ("Bearer 0123456789", "Bearer <hidden>"),
    ],
)
def test_a_secret_within_text_is_hidden(text, sent, monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", "0123456789")
    assert redacted({"address": text}) == {"address": sent}


def test_ordinary_settings_are_sent_as_they_are():
    settings = typed(rlzoo.compose("algo=ppo", "env=cartpole", "run_dir=runs/seed=1")).resolved()
    settings["env"]["kwargs"] = {"num_tokens": 3, "author": "me", "keys": 2, "monkey": True, "token": None}
    settings["preprocess"]["mine"] = {"key": "image", "mask_key": "mask"}
    assert redacted(settings) == settings
