import os
import shutil
import subprocess
import sys
from pathlib import Path
from runpy import run_path

import pytest

import rlzoo

KERNEL = "from rlzoo.runtime.jit import jit\n@jit()\ndef double(x):\n    return 2 * x\n"


def test_machine_code_is_kept_where_a_folder_is_writable(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    double = run_path(str(tmp_path / "kernel.py"))["double"]
    assert double.stats.cache_path == str(tmp_path / "__pycache__")


@pytest.mark.slow
def test_a_read_only_install_without_a_home_compiles_afresh(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(Path(rlzoo.__file__).parent, site / "rlzoo", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()
    environ = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "NUMBA_", "MPL"))}
    environ |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(site)}
    script = f"""
import kernel, matplotlib.figure, rlzoo
assert rlzoo.__file__.startswith({str(site)!r})
rlzoo.registry.parts("env")
rlzoo.registry.parts("network")
assert kernel.double(2) == 4
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environ, check=True)
