"""The walker and the car beside Gymnasium's, in turn, on one core and with a new level for each episode."""

import statistics
import time
from collections.abc import Callable

import gymnasium
import numpy as np

from rlzoo.config.env_factories import build_envs

SECONDS, ROUNDS = 2, 3
# Gymnasium's id, its frames for each step, and our settings.
PAIRS = {
    "Walker, plain": ("BipedalWalker-v3", 1, {"name": "walker", "terrain": "Plain"}),
    "Walker, all parameters, against Hardcore": ("BipedalWalkerHardcore-v3", 1, {"name": "walker"}),
    "Car, polar tracks": ("CarRacing-v3", 8, {"name": "car_racing", "tracks": ["polar"], "shaping": False}),
    "Car, Bézier tracks, in colour": ("CarRacing-v3", 8, {"name": "car_racing", "grayscale": False}),
}


def rate(step: Callable[[np.ndarray], object], space: gymnasium.spaces.Box) -> float:
    actions = np.random.default_rng(0).uniform(space.low, space.high, (10**6, *space.shape)).astype(np.float32)
    start = time.perf_counter()
    for count, action in enumerate(actions, 1):
        step(action)
        if (seconds := time.perf_counter() - start) > SECONDS:
            return count / seconds
    raise RuntimeError("the actions ran out")


def compare(gym_id: str, repeat: int, settings: dict) -> list[tuple[float, float]]:
    theirs, ours = gymnasium.make(gym_id), build_envs(settings, {})(1)
    theirs.reset(seed=0)
    ours.reset([0])

    def their_step(action: np.ndarray) -> None:
        if any(any(theirs.step(action)[2:4]) for _ in range(repeat)):
            theirs.reset()

    space = theirs.action_space
    return [(rate(lambda action: ours.step(action[None]), space), rate(their_step, space)) for _ in range(ROUNDS)]


if __name__ == "__main__":
    print("| Work | rlzoo, steps/s | Gymnasium, steps/s | Median ratio (range) |\n|---|---|---|---|")
    for title, pair in PAIRS.items():
        rounds = compare(*pair)
        own, other = map(statistics.median, zip(*rounds, strict=True))
        low, middle, high = np.percentile([a / b for a, b in rounds], [0, 50, 100])
        print(f"| {title} | {own:,.0f} | {other:,.0f} | {middle:.1f} ({low:.1f} to {high:.1f}) |", flush=True)
