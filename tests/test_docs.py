"""The docs' examples work."""

import re
import shlex
from pathlib import Path

import pytest

import rlzoo

from helpers import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page):
    assert python("-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_training_commands_compose_and_links_resolve(page):
    for line in re.findall(r"^python -m rlzoo (.*)", "".join(blocks(page, "bash")), re.MULTILINE):
        words = shlex.split(line, comments=True)
        if all("=" in word or word.startswith("~") for word in words) and "resume=" not in line:
            assert rlzoo.compose(*words).algo.name
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert Path(page.parent, target).exists(), target
