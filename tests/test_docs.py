"""The manual's examples work, and what it says of the repository is so."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

import rlzoo

from helpers import ROOT, python, summary

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ARCHITECTURE = ROOT / "docs/architecture.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """Return the words after `python -m rlzoo` in each of a page's commands."""
    lines = re.findall(r"^python -m rlzoo (.*)", "".join(blocks(page, "bash")), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def pages_with(find):
    return pytest.mark.parametrize("page", [page for page in PAGES if find(page)], ids=lambda page: page.name)


@pytest.mark.slow
@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run(page):
    script = "\n".join(blocks(page, "python"))
    Path("example.py").write_text(script)
    if "rlzoo.register" in script:  # its parts would stay registered for other tests
        python("example.py")
    else:
        runpy.run_path("example.py", run_name="__main__")


@pytest.mark.slow
def test_the_quick_start_runs_as_written(command):
    for words in commands(ROOT / "docs/quickstart.md"):
        code, _, errors = command(*words)
        assert code == 0, errors
    written = ["runs/first/play_1.gif", "runs/first/plot.png", "runs/compare/report.html", "policy.pt2"]
    assert all(Path(name).stat().st_size for name in written)


@pytest.mark.slow
def test_the_quick_starts_script_trains_stops_exports_and_reloads_in_a_new_process():
    script, reloading = blocks(ROOT / "docs/quickstart.md", "py")
    assert script == (ROOT / "examples/own_task.py").read_text()
    assert len(script.splitlines()) <= 15
    Path("own_task.py").write_text(script)
    python("own_task.py")
    assert summary("mine")["reason"] == "callback"
    assert "name: processes" in Path("mine/config.yaml").read_text()
    assert Path("policy.onnx").stat().st_size
    assert python("-c", reloading).strip() in ("0", "1")


def training_commands(page):
    def is_training(words):
        return all(("=" in word or word.startswith("~")) and not word.startswith("resume=") for word in words)

    return list(filter(is_training, commands(page)))


@pages_with(training_commands)
def test_training_commands_compose(page):
    for words in training_commands(page):
        assert rlzoo.compose(*words).algo.name


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("acrobot", "algo.clip", 0.1), ("ppo_atari_sticky", "env.sticky_actions", 0.25), ("sb3_ppo", "algo.epochs", 10)],
)
def test_an_experiment_file_composes(name, key, value):
    file = Path(f"mine/experiment/{name}.yaml")
    (text,) = (block for page in PAGES for block in blocks(page, "yaml") if block.startswith(f"# {file}\n"))
    file.parent.mkdir(parents=True)
    file.write_text(text)
    group, setting = key.split(".")
    assert rlzoo.compose(f"experiment={name}", config_dirs=["mine"])[group][setting] == value


def stable_baselines3_rows():
    """Yield the overrides of each row, after those that its table adds to."""
    base = None
    for line in (ROOT / "docs/stable_baselines3.md").read_text().splitlines():
        if line.startswith("#"):
            base = None
        elif line.startswith("Rows add to "):
            base = line.split("`")[1]
        elif base and line.startswith("|"):
            yield from (f"{base} {overrides}" for overrides in re.findall(r"`([^`]+)`", line.split("|")[2]))


@pytest.mark.slow
def test_each_override_for_stable_baselines3_composes():
    rows = list(stable_baselines3_rows())
    assert "algo=ppo env=pendulum algo.value_weight=1" in rows
    for row in rows:
        assert rlzoo.compose(*shlex.split(row)).algo.name, row


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in readme.read_text()] == []


def test_the_picture_of_the_layers_is_the_import_contract():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (picture,) = blocks(ARCHITECTURE, "text")
    drawn = [re.split(r" {2,}", line.strip())[1] for line in picture.splitlines()]
    assert drawn == contract["layers"]


def test_the_modules_that_the_architecture_names_exist():
    modules = re.findall(r"`([a-z0-9_/]+\.py)`", ARCHITECTURE.read_text())
    assert "assembly/build.py" in modules
    assert [module for module in modules if not (ROOT / "src/rlzoo" / module).exists()] == []
