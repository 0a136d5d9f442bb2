"""Time rlzoo and its peers in turn on the same work, and print the ratios.

A machine's speed drifts, so each ratio comes from two runs made one after the other. Run nothing else meanwhile.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import venv
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import floor
import torch
from workloads import WORKLOADS, Workload, peer_settings

from rlzoo.runtime import machine

HERE = Path(__file__).resolve().parent
TORCH = f"torch=={torch.__version__.partition('+')[0]}"
# The arguments of each `pip install`. Sample Factory's own Atari extra downloads its ROMs from elsewhere.
INSTALLS = {
    "sb3": [
        [TORCH, "stable-baselines3==2.9.2", "sb3-contrib==2.9.2", "ale-py==0.12.1", "opencv-python-headless"],
        ["gymnasium[box2d]"],
    ],
    "sample_factory": [[TORCH, "sample-factory==2.1.1"], ["--no-deps", "ale-py==0.9.1"]],
    "cleanrl": [[TORCH, "envpool==0.8.4", "gym==0.23.1", "numpy<2", "tyro", "tensorboard"]],
    "jaxued": [["jax==0.10.2", "flax==0.12.8", "distrax==0.1.9", "optax==0.2.9", "gymnax==1.1.0"]],
}
# The repository and commit of peers whose trainers are scripts. Each is cloned into its environment.
SOURCES = {
    "cleanrl": ("https://github.com/vwxyzjn/cleanrl", "fe8d8a03c41a7ef5b523e2e354bd01c363e786bb"),
    "jaxued": ("https://github.com/DramaCow/jaxued", "0f8f1284677375b889e4f13a32c9617cd009f8c4"),
}


def peer_python(peer: str) -> Path:
    folder = HERE.parent / ".nox" / f"peer-{peer}"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True, clear=True)
        for arguments in INSTALLS[peer]:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments], check=True)
        if peer in SOURCES:
            subprocess.run(
                ["git", "clone", "--quiet", "--no-checkout", SOURCES[peer][0], folder / "source"], check=True
            )
            subprocess.run(["git", "-C", folder / "source", "checkout", "--quiet", SOURCES[peer][1]], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def measure(command: list[str | Path], seconds: float) -> float:
    """Run a command that writes `steps_per_second` to run/summary.json."""
    with TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
        try:
            process.wait(seconds + 300)
        finally:
            with suppress(ProcessLookupError):  # with any workers that it left
                os.killpg(process.pid, signal.SIGKILL)
        summary = Path(folder, "run/summary.json")
        if not summary.exists():
            raise RuntimeError(f"{command} failed:\n{Path(log.name).read_text()[-2000:]}")
        return json.loads(summary.read_text())["steps_per_second"]


def time_ours(work: Workload, seconds: float, overrides: list[str]) -> float:
    limits = [f"max_seconds={seconds}", "total_steps=1e9", "run_dir=run"]
    return measure([sys.executable, "-m", "rlzoo", *work.overrides(), *limits, *overrides], seconds)


def time_peer(peer: str, work: Workload, seconds: float, settings: dict[str, object], device: str) -> float:
    orders = asdict(work) | settings | {"atari": work.atari, "seconds": seconds, "device": device}
    return measure([peer_python(peer), HERE / f"peers/time_{peer}.py", json.dumps(orders)], seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"all of them by default: {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--set", action="append", default=[], metavar="OVERRIDE", help="for rlzoo's runs")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(unknown)}")
    device = machine.pick_device("auto")
    name = torch.cuda.get_device_name() if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    print(
        f"{torch.cpu.get_capabilities()['cpu_name']}, {machine.cores()} cores, {name}, "
        f"{'with' if machine.has_fast_bf16(device) else 'no'} bf16, torch {torch.__version__}\n"
    )
    print(
        "| Work | rlzoo | Fastest peer | Its settings | Ratio (range) | Share of the floor |\n|---|---|---|---|---|---|"
    )

    fastest: dict[tuple, tuple[str, dict]] = {}  # found once for each shape of work, whatever the game
    for name in args.workloads or WORKLOADS:
        work = WORKLOADS[name]
        shape = (work.algo, work.atari, work.lstm, work.recipe)
        ways = [(peer, settings) for peer in work.peers for settings in peer_settings(peer, machine.cores())]
        if len(ways) == 1:
            fastest[shape] = ways[0]
        elif shape not in fastest:
            speeds = [time_peer(peer, work, args.seconds / 2, settings, device.type) for peer, settings in ways]
            print(f"{name}: tried {list(zip(ways, map(round, speeds), strict=True))}", file=sys.stderr)
            fastest[shape] = ways[speeds.index(max(speeds))]
        peer, settings = fastest[shape]
        pairs = [
            (time_peer(peer, work, args.seconds, settings, device.type), time_ours(work, args.seconds, args.set))
            for _ in range(args.rounds)
        ]
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        ratios = [own / other for other, own in pairs]
        has_floor = work.atari and not (work.lstm or work.recipe) and device.type == "cpu"
        cells = [
            *(name, f"{ours:,.0f}", f"{peer} {theirs:,.0f}", ", ".join(f"{k}={v}" for k, v in settings.items())),
            f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})",
            f"{ours / floor.steps_per_second(work):.0%}" if has_floor else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
