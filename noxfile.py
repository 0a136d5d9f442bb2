"""The project's checks. They run in the active environment, which needs the `dev` extra."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "layers", "tests", "package"]

ROOT = Path(__file__).parent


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
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after `--` go to pytest."""
    session.run(sys.executable, "-m", "pytest", "-q", *(session.posargs or ["-n", "auto", "--dist", "worksteal"]))


@nox.session
def package(session: nox.Session) -> None:
    """Run the main job outside the checkout, from the sdist's wheel, and from the last commit's git URL and zip."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        session.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", name, silent=True)
        archive = scratch / "source.zip"  # pip unpacks a zip's symbolic links as plain files
        session.run("git", "archive", "--prefix=rlzoo/", f"--output={archive}", "HEAD", external=True)
        sources = {"wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}", "zip": archive}
        for label, source in sources.items():
            site = scratch / label
            install = ["install", "--no-deps", "--no-build-isolation", "--target", str(site), str(source)]
            session.run(sys.executable, "-m", "pip", *install, silent=True)
            with session.chdir(scratch):
                first = {"PYTHONPATH": str(site)}  # ahead of the checkout's editable install
                check = f"import rlzoo; assert rlzoo.__file__.startswith({str(site)!r}), rlzoo.__file__"
                session.run(sys.executable, "-c", check, env=first)
                job = ["algo=vtrace", "env=atlantis", "total_steps=3000"]
                session.run(sys.executable, str(site / "bin/rlzoo"), *job, env=first)
                session.run(
                    sys.executable, str(site / "bin/rlzoo"), "report", "runs", env=first
                )  # needs its data files


@nox.session
def bench(session: nox.Session) -> None:
    """Time rlzoo beside its peers. Arguments after `--` go to benchmarks/compare.py."""
    session.run(sys.executable, "benchmarks/compare.py", *session.posargs)
