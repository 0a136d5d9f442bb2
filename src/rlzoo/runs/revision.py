"""The git revision of the working directory.

That directory may be someone else's, and a repository's config can name programs, which `git describe --dirty` and
`git status` run. So the repository is only asked where its files are, and a blank one then compares them.
"""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory


def git_revision() -> str | None:
    """Return the commit, if there is one, ending in `-dirty` unless the tracked files are known to match it."""
    if not shutil.which("git"):
        return None
    answer = _git(["rev-parse", "--show-toplevel", "--git-path", "objects", "--git-path", "index", "HEAD"], {})
    lines = answer.splitlines() if answer else []
    if len(lines) != 4:
        return None
    work_tree, objects, index, commit = lines
    with TemporaryDirectory() as blank:
        Path(blank, "HEAD").write_bytes(commit.encode())
        Path(blank, "refs").mkdir()
        environment = {
            "GIT_DIR": blank,
            "GIT_WORK_TREE": work_tree,
            "GIT_OBJECT_DIRECTORY": str(Path(objects).absolute()),
            "GIT_INDEX_FILE": str(Path(index).absolute()),
            "GIT_OPTIONAL_LOCKS": "0",  # or it would rewrite the index
        }
        # Each submodule has a config of its own. Some file systems do not keep modes.
        status = ["-c", "core.fileMode=false", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules"]
        return commit if _git(status, environment) == "" else f"{commit}-dirty"


def _git(arguments: list[str], environment: dict[str, str]) -> str | None:
    done = subprocess.run(["git", *arguments], env=os.environ | environment, capture_output=True, check=False)
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
