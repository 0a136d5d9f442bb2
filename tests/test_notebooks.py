"""The example notebooks learn on a real kernel, and a run behaves well in a cell."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from helpers import ROOT, metrics, saved, summary, wait_for

EXAMPLES = {  # what each must have learnt, and what it must show
    "train_and_watch": ("result.mean > 300 and agent.act(falling, greedy=True).tolist() == [0, 1]", "image/gif"),
    "your_own_loop": ("np.mean(curious[-10:]) > 0.9", "image/png"),
    "new_algorithm_and_environment": ("result.mean > 0.8", "text/html"),
}


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One kernel for all the tests, since each would spend seconds importing torch."""
    client = NotebookClient(new_notebook(), timeout=600, kernel_name="python3")
    profile = tmp_path_factory.mktemp("ipython")
    with client.setup_kernel(env=os.environ | {"IPYTHONDIR": str(profile)}, cwd=str(profile)):
        yield client


def outputs_of(cells, kernel):
    """Run cells in the test's folder, with none of the names that earlier ones defined."""
    fresh_start = new_code_cell(f"%reset -f\n%cd -q {Path.cwd()}")
    kernel.nb = new_notebook(cells=[fresh_start, *cells])
    kernel.reset_execution_trackers()
    for index, cell in enumerate(kernel.nb.cells):
        kernel.execute_cell(cell, index)
    return [output for cell in kernel.nb.cells for output in cell.get("outputs", [])]


@pytest.mark.learning
@pytest.mark.parametrize("path", sorted((ROOT / "examples/notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_an_example_is_stored_without_outputs_and_learns(path, kernel):
    cells = nbformat.read(path, as_version=4).cells
    learnt, shown = EXAMPLES[path.stem]
    assert not any(cell.get("outputs") for cell in cells)
    outputs = outputs_of([*cells, new_code_cell(f"assert {learnt}")], kernel)
    assert any(shown in output.get("data", {}) for output in outputs)


@pytest.mark.slow
def test_a_cell_shows_one_panel_and_interrupting_it_saves_and_stops(kernel):
    overrides = ["env=cartpole", "backend.workers=1", "total_steps=1e9", "log.every_steps=1", "run_dir=run"]
    cell = new_code_cell(f"import rlzoo\nrun = rlzoo.train(*{overrides})")

    def interrupt():
        log = Path("run/metrics.jsonl")
        wait_for(lambda: log.exists() and log.read_text().count("\n") >= 20)
        os.killpg(kernel.km.provisioner.pgid, signal.SIGINT)  # as Jupyter does: the actor gets it too

    with ThreadPoolExecutor(1) as pool:
        interrupting = pool.submit(interrupt)
        outputs = outputs_of([cell], kernel)
        interrupting.result()
    steps = metrics("run")[-1]["step"]
    assert (summary("run")["reason"], saved("run")["progress"]["steps"]) == ("SIGINT", steps)
    (panel,) = (output["data"] for output in outputs if output.output_type == "display_data")
    assert f"{steps:,}/1,000,000,000" in panel["text/html"]
    assert "".join(output.get("text", "") for output in outputs).count("\n") < 10
