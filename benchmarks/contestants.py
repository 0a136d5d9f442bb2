"""Installing the peers, and running one of them or rlzoo as a command."""

import json
import os
import signal
import subprocess
import sys
import time
import venv
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from workloads import Workload

from rlzoo.runtime import machine

Command = list[str | Path]

HERE = Path(__file__).resolve().parent
NOX = HERE.parent / ".nox"
START_UP_LIMIT = 300  # seconds, with compiling
DEVICE = machine.pick_device("auto")
TORCH = f"torch=={torch.__version__.partition('+')[0]}"
JAX = ["jax==0.10.2", "flax==0.12.8", "distrax==0.1.9", "optax==0.2.9", "gymnax==1.1.0"]
# The arguments of each `pip install`. Sample Factory's own Atari extra downloads its ROMs from elsewhere.
INSTALLS = {
    "sb3": [
        [TORCH, "stable-baselines3==2.9.2", "sb3-contrib==2.9.2", "ale-py==0.12.1", "opencv-python-headless"],
        [TORCH, *JAX, "sbx-rl==0.28.0", "rejax==0.1.3", "gymnasium[box2d,mujoco]"],
        # gymnax asks for an older Gymnasium, but Rejax runs without it, and the others must step rlzoo's version.
        ["--no-deps", f"gymnasium=={version('gymnasium')}"],
    ],
    "sample_factory": [[TORCH, "sample-factory==2.1.1"], ["--no-deps", "ale-py==0.9.1"]],
    "cleanrl": [[TORCH, "envpool==0.8.4", "gym==0.23.1", "numpy<2", "tyro", "tensorboard"]],
    "jaxued": [JAX],
}
INSTALLED_WITH = {"sbx": "sb3", "rejax": "sb3"}  # sharing torch and JAX saves gigabytes
# The repository and commit of peers whose trainers are scripts. Each is cloned into its environment.
SOURCES = {
    "cleanrl": ("https://github.com/vwxyzjn/cleanrl", "fe8d8a03c41a7ef5b523e2e354bd01c363e786bb"),
    "jaxued": ("https://github.com/DramaCow/jaxued", "0f8f1284677375b889e4f13a32c9617cd009f8c4"),
}


def peer_python(peer: str) -> Path:
    """Return the peer's interpreter, after installing it if its packages are missing or have changed."""
    peer = INSTALLED_WITH.get(peer, peer)
    folder = NOX / f"peer-{peer}"
    ready, packages = folder / "ready", json.dumps(INSTALLS[peer])
    if not ready.exists() or ready.read_text() != packages:
        venv.create(folder, with_pip=True, clear=True)
        for arguments in INSTALLS[peer]:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments], check=True)
        if peer in SOURCES:
            subprocess.run(
                ["git", "clone", "--quiet", "--no-checkout", SOURCES[peer][0], folder / "source"], check=True
            )
            subprocess.run(["git", "-C", folder / "source", "checkout", "--quiet", SOURCES[peer][1]], check=True)
        ready.write_text(packages)
    return folder / "bin/python"


@dataclass(frozen=True)
class SetUp:
    """A peer with one choice of its settings."""

    peer: str
    settings: dict[str, object]

    def command(self, work: Workload, *, seconds: float | None = None, steps: int | None = None) -> Command:
        orders = asdict(work) | self.settings
        orders |= {"atari": work.atari, "seconds": seconds, "steps": steps, "device": DEVICE.type}
        # XLA sizes its thread pool while the peer is being imported, which is before its script could.
        threads = [f"PJRT_NPROC={self.settings['xla_threads']}"] if "xla_threads" in self.settings else []
        return ["env", *threads, peer_python(self.peer), HERE / f"peers/time_{self.peer}.py", json.dumps(orders)]

    def steps_per_second(self, work: Workload, seconds: float) -> float:
        # Compiling is not counted here, so a lasting cache only shortens the wait.
        return measure(self.command(work, seconds=seconds), seconds, jax_cache(NOX / "jax-cache"))

    def describe_settings(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())


def jax_cache(folder: Path) -> dict[str, str]:
    """Return the variables that have JAX keep all that it compiles. By default it drops what took under a second."""
    return {"JAX_COMPILATION_CACHE_DIR": str(folder), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


def our_command(*overrides: str) -> Command:
    return [sys.executable, "-m", "rlzoo", "run_dir=run", *overrides]


def run(command: Command, timeout: float, variables: dict[str, str] | None = None) -> tuple[dict, float]:
    """Run a command that writes run/summary.json. Return that, and the seconds from its start to its exit."""
    environment = os.environ | (variables or {})
    with TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            process.wait(timeout)
            seconds = time.perf_counter() - start
        finally:
            with suppress(ProcessLookupError):  # with any workers that it left
                os.killpg(process.pid, signal.SIGKILL)
        file = Path(folder, "run/summary.json")
        summary = json.loads(file.read_text()) if file.exists() else {"status": "failed"}
        if summary.get("status") == "failed":
            raise RuntimeError(f"{command} failed:\n{Path(log.name).read_text()[-2000:]}")
        return summary, seconds


def measure(command: Command, seconds: float, variables: dict[str, str] | None = None) -> float:
    """Return the steps per second of a command that trains for so many seconds."""
    summary, _ = run(command, seconds + START_UP_LIMIT, variables)
    return summary["steps_per_second"]


def describe_machine() -> str:
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    return (
        f"{torch.cpu.get_capabilities()['cpu_name']}, {machine.cores()} cores, {name}, "
        f"{'with' if machine.has_fast_bf16(DEVICE) else 'no'} bf16, torch {torch.__version__}"
    )
