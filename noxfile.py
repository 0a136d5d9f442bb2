"""The project's checks. They run in the active environment, which needs the `dev` extra."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["checks", "tests"]

ROOT = Path(__file__).parent
IN_PARALLEL = ["-n", "auto", "--dist", "worksteal"]


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and formatting."""
    session.run(sys.executable, "-m", "ruff", "check", ".")
    session.run(sys.executable, "-m", "ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source's types."""
    session.run(sys.executable, "-m", "mypy")


@nox.session
def layers(session: nox.Session) -> None:
    """Check that imports point down."""
    session.run(str(Path(sys.executable).with_name("lint-imports")))


@nox.session
def checks(session: nox.Session) -> None:
    """Run lint, types, layers and package. Each uses one core, so the types are checked beside the others."""
    with subprocess.Popen([sys.executable, "-m", "nox", "--session", "types"], cwd=ROOT) as type_check:
        for check in (lint, layers, package):
            check(session)
    if type_check.returncode:
        session.error("The check of types failed.")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after `--` go to pytest."""
    # Where Python writes no bytecode, each of the many processes that they start would compile the source again.
    session.run(sys.executable, "-m", "compileall", "-q", "src")
    session.run(sys.executable, "-m", "pytest", "-q", *(session.posargs or IN_PARALLEL))


@nox.session
def quick(session: nox.Session) -> None:
    """Make the everyday checks: all but the package, and the tests that train for long or start processes."""
    for check in (lint, types, layers):
        check(session)
    session.run(sys.executable, "-m", "pytest", "-q", *IN_PARALLEL, "-m", "not slow and not learning")


@nox.session
def package(session: nox.Session) -> None:
    """Install from the sdist's wheel, a git URL and a source zip, and run the main job outside the checkout."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        session.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", name, silent=True)
        archive = scratch / "source.zip"  # pip unpacks a zip's symbolic links as plain files
        session.run("git", "archive", "--prefix=rlzoo/", f"--output={archive}", "HEAD", external=True)
        tracked = session.run("git", "ls-tree", "-r", "--name-only", "HEAD:src", external=True, silent=True)
        sources = {"wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}", "zip": archive}
        for label, source in sources.items():
            site = scratch / label
            install = ["install", "--no-deps", "--no-compile", "--no-build-isolation", "--target", str(site)]
            session.run(sys.executable, "-m", "pip", *install, str(source), silent=True)
            if missing := [file for file in str(tracked).splitlines() if not (site / file).is_file()]:
                session.error(f"The install from the {label} lacks {missing}.")

        site = scratch / "wheel"
        first = {"PYTHONPATH": str(site)}  # ahead of the checkout's editable install
        command = [sys.executable, str(site / "bin/rlzoo")]
        with session.chdir(scratch):
            check = f"import rlzoo; assert rlzoo.__file__.startswith({str(site)!r}), rlzoo.__file__"
            session.run(sys.executable, "-c", check, env=first)
            session.run(*command, "algo=vtrace", "env=atlantis", "total_steps=3000", env=first)
            session.run(*command, "report", "runs", env=first)  # which needs its data files


@nox.session
def bench(session: nox.Session) -> None:
    """Time rlzoo beside its peers. Arguments after `--` go to benchmarks/compare.py."""
    session.run(sys.executable, "benchmarks/compare.py", *session.posargs)
