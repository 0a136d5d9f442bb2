"""The compiled form of each program, built once and kept across runs, seeds and the jobs of a sweep."""

import hashlib
import logging
import os
import pickle
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from filelock import FileLock

from rlzoo.runtime.capturing.program import Program
from rlzoo.runtime.capturing.recording import Untraceable
from rlzoo.runtime.capturing.runners import Run, WithoutTheGil, holding_the_gil
from rlzoo.runtime.environ import python_path

log = logging.getLogger(__name__)

BUILDER = Path(__file__).with_name("inductor.py")
NOTICE_SECONDS = 15  # between the lines that say that compiling goes on


class Clock:
    """The time that this process has spent waiting for the compiler, which is not training, and not a hang."""

    def __init__(self) -> None:
        self._ended = 0.0
        self._began: list[float] = []  # one for each thread that is waiting

    @property
    def seconds(self) -> float:
        began = self._began[:1]
        return self._ended + (time.perf_counter() - began[0] if began else 0)

    def __enter__(self) -> None:
        self._began.append(time.perf_counter())

    def __exit__(self, *_: object) -> None:
        if len(self._began) == 1:
            self._ended = self.seconds
        self._began.pop()


waiting = Clock()


def compiler() -> str | None:
    """Return the C++ compiler that Inductor would use, if there is one."""
    return shutil.which(os.environ.get("CXX") or ("clang++" if sys.platform == "darwin" else "g++"))


def folder() -> Path:
    from platformdirs import user_cache_path  # only a run that compiles pays for the import

    return Path(os.environ.get("RLZOO_CACHE") or user_cache_path("rlzoo")).expanduser()


def load(program: Program, title: str, *, threaded: bool = False) -> Run:
    """Return a program as machine code. `title` says what it is, for the log."""
    name = hashlib.sha256((program.digest + _toolchain()).encode()).hexdigest()[:32]
    library = folder() / f"{name}.so"
    try:
        if not library.exists():
            library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with waiting, FileLock(library.with_suffix(".lock")):  # actors and jobs all want the same one at once
                if not library.exists():
                    _build(program, library, title)
        return WithoutTheGil(library, len(program.outputs)) if threaded else holding_the_gil(library)
    except (OSError, RuntimeError) as error:
        raise Untraceable(f"could not be loaded from the cache ({error})") from error


@cache
def _toolchain() -> str:
    """Return what else decides the machine code. It is built for this very processor, and homes can be shared."""
    return repr((torch.__version__, torch.__file__, sorted(torch.cpu.get_capabilities().items()), BUILDER.read_text()))


def _build(program: Program, library: Path, title: str) -> None:
    log.info("Compiling %s, once: later runs take it from %s.", title, library.parent)
    began = time.perf_counter()
    with TemporaryDirectory(dir=library.parent) as scratch:
        source, built, output = (Path(scratch, name) for name in ("program", "built.so", "output"))
        source.write_bytes(pickle.dumps(program))
        command = [sys.executable, "-P", "-m", f"{__package__}.{BUILDER.stem}", str(source), str(built)]
        variables = os.environ | {"PYTHONPATH": python_path(), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        # In a session of its own it is out of reach of Ctrl-C, which asks the run to finish its cycle and save.
        with output.open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, env=variables, start_new_session=True)
        try:
            while not _ends_soon(process):
                log.info("Still compiling %s, after %.0f s.", title, time.perf_counter() - began)
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            lines = output.read_text(errors="replace").splitlines()
            log.debug("%s", "\n".join(lines))
            cause = next((line for line in reversed(lines) if "Error" in line), f"exit code {process.returncode}")
            raise Untraceable(f"could not be compiled ({cause.strip()[:300]})")
        built.replace(library)
    log.info("Compiled %s in %.0f s.", title, time.perf_counter() - began)


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(NOTICE_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True
