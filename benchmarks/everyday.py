"""Time work that nothing was tuned for, through the command and through Python. It has no peers."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
from contestants import HERE, measure

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.runs import checkpoints
from rlzoo.runtime import machine

SECONDS = 3
PONG, OWN = "algo=ppo env=pong warmup_steps=0", "algo=ppo env=gym env.id=everyday:"
WORK = {
    "Pong, PPO's defaults": PONG,
    "Pong, V-trace's defaults": "algo=vtrace env=pong warmup_steps=0",
    "Pong, 1 environment": f"{PONG} num_envs=1 unroll_length=256",
    "Pong, 256 environments x 8 steps": f"{PONG} num_envs=256 unroll_length=8 algo.minibatches=8",
    "Pong, V-trace, unrolls of 2": "algo=vtrace env=pong warmup_steps=0 unroll_length=2",
    "Pong, V-trace, 4 unrolls of 256": "algo=vtrace env=pong warmup_steps=0 num_envs=4 unroll_length=256",
    "CartPole, 1 environment": "algo=ppo env=cartpole num_envs=1 unroll_length=1024",
    "CartPole, 256 environments": "algo=ppo env=cartpole num_envs=256",
    "Pendulum (continuous actions)": "algo=ppo env=pendulum",
    "A dictionary of an image and a vector": f"{OWN}Camera-v0 warmup_steps=0",
    "An environment that waits 5 ms": f"{OWN}Slow-v0 unroll_length=16",
    "The same, with 16 workers": f"{OWN}Slow-v0 unroll_length=16 backend.workers=16",
}


class Camera(gymnasium.Env):
    """A dot to steer, seen in colour."""

    observation_space = gymnasium.spaces.Dict(
        image=gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8), place=gymnasium.spaces.Box(0, 63, (2,))
    )
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.integers(64, size=2)
        return self.step(0)[0], {}

    def step(self, action):
        self.place[action] = (self.place[action] + 1) % 64
        image = np.zeros((64, 64, 3), np.uint8)
        image[tuple(self.place)] = 255
        return {"image": image, "place": self.place.astype(np.float32)}, float(self.place[0] == 0), False, False, {}


class Slow(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        time.sleep(0.005)
        return 0, float(action), False, False, {}


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def time_training() -> None:
    print("| Work | Steps/s, command | Steps/s, Python |\n|---|---|---|")
    for name, line in WORK.items():
        words = [*line.split(), f"max_seconds={SECONDS}", "total_steps=1e9"]
        command = measure(["env", f"PYTHONPATH={HERE}", sys.executable, "-m", "rlzoo", *words, "run_dir=run"], SECONDS)
        in_python = rlzoo.train(*words, "log.console=false").summary["steps_per_second"]
        print(f"| {name} | {command:,.0f} | {in_python:,.0f} |", flush=True)


def time_saved_runs() -> None:
    for env, shape, episodes in (("cartpole", (4,), 100), ("pong", (4, 84, 84), 8)):
        words = [sys.executable, "-m", "rlzoo", "algo=ppo", f"env={env}", "warmup_steps=0", "total_steps=1"]
        whole = seconds(lambda words=words, env=env: subprocess.check_output([*words, f"run_dir={env}"]))
        start = time.perf_counter()
        steps = sum(rlzoo.evaluate(env, episodes=episodes).lengths)
        print(
            f"{env}: a run of one update {whole:.1f} s; evaluate {steps / (time.perf_counter() - start):,.0f} steps/s"
        )
        agent = rlzoo.load(env)
        for count in (1, 64):
            obs = np.random.default_rng(0).integers(255, size=(count, *shape), dtype=np.uint8)
            agent.act(obs)
            print(f"  agent.act on {count}: {seconds(lambda agent=agent, obs=obs: agent.act(obs), 100) * 1e3:.2f} ms")


def time_replay() -> None:
    config = typed(rlzoo.compose("algo=vtrace", "env=atlantis", "replay.capacity=1e6", "warmup_steps=0"))
    with closing(build_trainer(config)) as trainer, machine.torch_threads(1):
        player, collector, replay = trainer.player, trainer.collector, trainer.player.replay
        collector.publish(player.policy)
        unrolls = [collector.collect() for _ in range(40)]
        pool = replay.pools["main"]
        while pool.size < pool.capacity:  # the same real frames over again
            for unroll in unrolls:
                replay.add(unroll, unroll)
        learning = min(seconds(lambda: player.learn(unrolls[-1], player.take_in(unrolls[-1])), 10) for _ in range(3))
        sampling = seconds(lambda: list(replay.batches(unrolls[-1])), 50)
        saving = seconds(lambda: checkpoints.save(Path(), 0, trainer.state_dict(), keep=1))
    print(
        f"A million steps of Atlantis: {replay.metrics()['replay_bytes'] / 1e6:.0f} MB; "
        f"sampling is {sampling / learning:.1%} of the learner's time; a checkpoint takes {saving:.2f} s"
    )


def time_start_up() -> None:
    def whole(*words: str) -> float:
        return min(seconds(lambda: subprocess.run([sys.executable, *words], capture_output=True)) for _ in range(3))

    print(f"import rlzoo: {whole('-c', 'import rlzoo'):.2f} s")
    for line in ("--help", "list", "algo=pop", "algo.gama=1"):
        print(f"{line}: {whole('-m', 'rlzoo', line):.2f} s")
    for env in ("cartpole", "pong"):
        words = [sys.executable, "-m", "rlzoo", "algo=ppo", f"env={env}", "total_steps=1", f"run_dir=start_{env}"]
        start = time.time()
        subprocess.check_output(words)
        first_checkpoint = checkpoints.listed(Path(f"start_{env}"))[0]  # which is written just before the first step
        print(f"{env}, to the first step: {first_checkpoint.stat().st_mtime - start:.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        parts = {"training": time_training, "saved": time_saved_runs, "replay": time_replay, "start": time_start_up}
        for name in sys.argv[1:] or parts:
            parts[name]()
else:
    gymnasium.register("Camera-v0", Camera, max_episode_steps=200)
    gymnasium.register("Slow-v0", Slow, max_episode_steps=200)
