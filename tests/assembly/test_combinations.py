"""Every pair of parts either makes updates, or is refused before any work. The options come from the catalog."""

import operator
import re
from functools import cache
from itertools import combinations, product

import pytest

import rlzoo
from rlzoo import registry
from rlzoo.algos.actor_critic import ActorCritic
from rlzoo.assembly import compatibility
from rlzoo.config.catalog import Catalog
from rlzoo.config.composition import typed

from helpers import ROOT, metrics, toy

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("forked_actors")]

GROUPS = ("algo", "replay", "intrinsic", "curriculum", "backend")
OPTIONS = {group: [name for name in Catalog().describe(group) if Catalog().has(f"{group}/{name}")] for group in GROUPS}
LEARNERS = {name: part for name, part in registry.parts("algo").items() if name in OPTIONS["algo"]}
# Additions to another learner meet each group once, below. The other options are compositions.
ADDITIONS = [name for name, part in LEARNERS.items() if part.__base__ in LEARNERS.values()]
OPTIONS["algo"] = sorted(LEARNERS.keys() - ADDITIONS)
PICKY = [name for name in OPTIONS["backend"] if registry.lookup("backend", name).learns_in_workers]
with Catalog().opened() as catalog:
    PARTS = {group: {name: catalog.load({group: name})[group]["name"] for name in OPTIONS[group]} for group in GROUPS}
TINY = ["env=payouts", "num_envs=4", "unroll_length=8", "total_steps=320", "warmup_steps=0", "log.console=false"]


def pairs_in(row):
    """Starting actors takes seconds, so with such a backend the options that share a class count as one."""
    choices = dict(zip(GROUPS, row, strict=True))
    pairs = set(combinations(list(choices.items())[: None if choices["backend"] == "inline" else -1], 2))
    return pairs | {(("backend", row[-1]), (group, PARTS[group][name])) for group, name in list(choices.items())[:-1]}


def covering_rows():
    """Return few rows that hold every pair. A row that is refused shows nothing of its other pairs."""
    every, plain = list(product(*OPTIONS.values())), ("a2c", "none", "none", "none")
    alone = [row for row in every if row[-1] in PICKY and sum(map(operator.ne, row, plain)) <= 1]
    rows = {row: pairs_in(row) for row in sorted(every, key=lambda row: row[-1] != "inline") if row[-1] not in PICKY}
    missing, chosen = set().union(*rows.values()), []
    for backends in (set(OPTIONS["backend"]) - {"inline"}, {"inline"}):
        wanted = (
            {pair for pair in missing if pair[0][0] == "backend" and pair[0][1] in backends}
            if "inline" not in backends
            else missing
        )
        while wanted & missing:
            chosen.append(
                max((row for row in rows if row[-1] in backends), key=lambda row: len(rows[row] & wanted & missing))
            )
            missing = missing - rows[chosen[-1]]
    return chosen + alone


def config_for(**choices):
    config = rlzoo.compose(*TINY, *(f"{group}={name}" for group, name in choices.items()))
    if config.curriculum.get("buffer"):
        config.curriculum.buffer.capacity = 4
    if config.curriculum.name == "sfl":
        config.curriculum.update({"candidates": 4, "keep": 2, "unrolls": 1})
    config.backend.workers = 1
    if config.backend.name in PICKY:
        config.backend.max_lag, config.optimizer = 0, {"name": "rmsprop_tf"}
    return config


@pytest.mark.parametrize("row", covering_rows(), ids="-".join)
def test_every_pair_of_parts_makes_updates_or_is_refused_with_its_reason(row, tmp_path):
    config = config_for(**dict(zip(GROUPS, row, strict=True)))
    if reason := compatibility.refusal(typed(config)):
        with pytest.raises(rlzoo.ConfigError, match=re.escape(reason)):
            rlzoo.train(config)
        assert not list(tmp_path.glob("runs/*"))
        return
    run = rlzoo.train(config)
    last = metrics(run.dir)[-1]
    assert run.summary["updates"] > 0 < last["grad_norm"]
    assert (last.get("replay_ratio", 0) > 0, "novelty" in last) == (row[1] != "none", row[2] != "none")


@pytest.mark.parametrize("algo", [*ADDITIONS, "acktr"])
@pytest.mark.parametrize("other", ["replay=uniform", "replay=poer", "intrinsic=rnd", "curriculum=plr"])
def test_additions_to_a_learner_combine_as_it_does(algo, other):
    early = ["replay.start_step=0"] * (other == "replay=poer")
    run = rlzoo.train(*TINY, *toy("Beacon"), "network.image_layers=[8]", f"algo={algo}", other, *early)
    assert metrics(run.dir)[-1]["grad_norm"] > 0


def test_a_learner_without_a_correction_is_refused_replay():
    @rlzoo.register("algo", "naive")
    class Naive(ActorCritic):
        def policy_loss(self, log_prob, samples):
            return {"policy_loss": -(samples.advantage * log_prob).mean()}

    with pytest.raises(rlzoo.ConfigError, match="no correction"):
        rlzoo.train("algo=naive", "env=cartpole", "replay=uniform")


def test_the_docs_table_is_what_the_rules_give():
    columns = {
        "Replay": ["replay=uniform"],
        "A bonus": ["intrinsic=rnd"],
        "A curriculum": ["curriculum=plr"],
        "Actors that run ahead": ["backend.max_lag=1"],
        "Hogwild": ["backend=hogwild", "optimizer=rmsprop_tf"],
    }
    rows = {f"`algo={name}`": [f"algo={name}"] for name in OPTIONS["algo"]} | columns
    lines = [f"| | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]

    @cache
    def cell(overrides):
        config = typed(rlzoo.compose("env=maze", "algo=ppo", "replay=none", *sorted(overrides)))
        return "no" if compatibility.refusal(config) else "yes"

    for title, first in rows.items():
        cells = ["" if name == title else cell(frozenset(first + second)) for name, second in columns.items()]
        lines.append(f"| {title} | {' | '.join(cells)} |")
    assert "\n".join(lines) in (ROOT / "docs/algorithms.md").read_text()
