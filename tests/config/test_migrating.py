"""Every override in docs/migrating.md is one that rlzoo takes."""

import copy
import re
import shlex
from functools import cache

import pytest
from omegaconf import OmegaConf

import rlzoo
from rlzoo import schema
from rlzoo.assembly import compatibility
from rlzoo.config.catalog import Catalog
from rlzoo.config.overrides import GROUPS, Overrides
from rlzoo.config.run import RunConfig

from helpers import ROOT

COMMAND = "python -m rlzoo "


def spans():
    """Yield each code span that sets something, after the overrides that its table adds to."""
    base = ""
    for line in (ROOT / "docs/migrating.md").read_text().splitlines():
        if line.startswith("#"):
            base = ""
        elif line.startswith("Rows add to "):
            base = line.split("`")[1]
        for span in re.findall(r"`([^`]*[=~][^`]*|python [^`]+)`|`[^`]+`", line):
            if span:
                yield ("", span.removeprefix(COMMAND)) if span.startswith(COMMAND) else (base, span)


def is_choice(word):
    return re.fullmatch(rf"({'|'.join(GROUPS)})=\S+", word)


ON_A_RUN = {span for base, span in spans() if not base and "RUN_DIR" in span}
LONE_CHOICES = {span for _, span in spans() if is_choice(span)}
OVERRIDES = sorted({f"{base} {span}".strip() for base, span in spans() if span not in ON_A_RUN | LONE_CHOICES})


@cache
def composed(*choices):
    return OmegaConf.to_container(rlzoo.compose(*choices))


def test_the_page_is_read_with_its_bases():
    assert "experiment=impala_replay '~preprocess.clip_reward'" in OVERRIDES
    assert "resume=RUN_DIR" in ON_A_RUN
    assert "optimizer=ftrl" in LONE_CHOICES


@pytest.mark.parametrize("line", OVERRIDES)
def test_an_override_composes_into_parts_that_go_together(line):
    words = shlex.split(line)
    # Rows that choose the same options share one composition, which has to make an environment.
    values = copy.deepcopy(composed(*(word for word in words if is_choice(word) or word.startswith("env.id="))))
    Overrides.parse(words).apply(values)
    config = schema.parse(RunConfig, schema.parse(RunConfig, values).resolved())
    assert compatibility.refusal(config) is None


def test_the_options_that_are_chosen_alone_exist():
    """Each that does is composed and trained by the tests of composition, curricula or backends."""
    catalog = Catalog()
    for choice in LONE_CHOICES:
        catalog.check(*choice.split("="))


def test_the_commands_on_a_saved_run_work(small_run, command):
    for line in sorted(ON_A_RUN):
        code, _, errors = command(*(word.replace("RUN_DIR", str(small_run.dir)) for word in shlex.split(line)))
        assert code == 0, f"{line}: {errors}"
