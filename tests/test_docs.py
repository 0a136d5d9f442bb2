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


def test_the_quick_start_runs_as_written(command):
    for line in "".join(blocks(ROOT / "docs/quickstart.md", "bash")).splitlines():
        code, _, errors = command(*shlex.split(line)[3:])
        assert code == 0, errors
    written = ["runs/first/play_1.gif", "runs/first/plot.png", "runs/compare/report.html", "policy.pt2"]
    assert all(Path(name).stat().st_size for name in written)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_training_commands_compose_and_links_resolve(page):
    for line in re.findall(r"^python -m rlzoo (.*)", "".join(blocks(page, "bash")), re.MULTILINE):
        words = shlex.split(line, comments=True)
        if all("=" in word or word.startswith("~") for word in words) and "resume=" not in line:
            assert rlzoo.compose(*words).algo.name
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), anchor
