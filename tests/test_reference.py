"""docs/reference.md says what the settings' dataclasses say."""

import re
import runpy

import pytest

import rlzoo
from rlzoo import registry
from rlzoo.algos.ppo import PPO

from helpers import ROOT

GENERATOR = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
Reference = GENERATOR["Reference"]
PAGE = (ROOT / "docs/reference.md").read_text("utf-8")


def keys_of(values):
    for key, value in values.items():
        yield key
        if hasattr(value, "items"):
            yield from keys_of(value)


def test_the_page_is_current():
    is_current = Reference().page() == PAGE
    assert is_current, "docs/reference.md is out of date. Write it anew with: python docs/generate_reference.py"


def test_every_row_reads_as_a_whole_phrase():
    reference = Reference()
    reference.page()
    assert reference.fragments == []


@pytest.mark.parametrize("meaning", ["", "likewise", "of the GIF", "in steps", "the same for the value's last layer"])
def test_a_fragment_is_not_a_whole_phrase(meaning):
    assert not GENERATOR["is_whole_phrase"](meaning)


def test_added_parts_are_left_out(monkeypatch):
    monkeypatch.setitem(registry.parts("algo"), "homemade", type("Homemade", (PPO,), {"__module__": __name__}))
    assert "homemade" not in Reference().page()


def test_every_key_of_a_run_has_a_row():
    config = rlzoo.compose("algo=repaired", "env=maze", "intrinsic=rnd", "replay=poer", "curriculum.editor={}")
    rows = re.findall(r"^\| `(\w+)` \|", PAGE, re.MULTILINE)
    assert set(keys_of(config)) - {"name", *registry.PACKAGES} <= set(rows)
    assert rows.count("popart") == 1, "an inherited key is listed once"


def test_a_row_has_its_type_default_and_the_comment_beside_or_above_it():
    page = Reference().page()
    assert re.search(r"\| `sticky_actions` \| float from 0 to 1 \| `0` \| \w", page)
    assert re.search(r"\| `overflow` \| `block`, [^|]* \| `block` \| \w", page)
    assert re.search(r"\| `max_seconds` \| float > 0 or null \| `null` \| \w", page)


def test_links_within_the_page_lead_to_one_heading_each():
    headings = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"\n#+ (.*)", PAGE)]
    assert {headings.count(anchor) for anchor in re.findall(r"\]\(#([^)]+)\)", PAGE)} == {1}
