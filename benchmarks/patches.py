"""Time the encoder's forward and backward pass, in the dense form and as distinct patches, on shuffled random play."""

import time

import numpy as np
import torch

from rlzoo.envs.atari.source import Atari, AtariConfig, AtariFrames
from rlzoo.networks import patches
from rlzoo.networks.images import ImageEncoder, NetworkConfig, NormalizeObs
from rlzoo.runtime import machine, process

BATCH = 128


def frames_of(game: str) -> torch.Tensor:
    rng = np.random.default_rng(0)
    if game == "noise":
        return torch.from_numpy(rng.integers(256, size=(BATCH, 4, 84, 84), dtype=np.uint8))
    envs = Atari(AtariConfig(game=game))(8)
    envs.reset(range(8))
    stacks = [envs.step(rng.integers(envs.action_count, size=8)).obs["obs"] for _ in range(328)]
    return torch.from_numpy(rng.permutation(np.concatenate(stacks[200:]))[:BATCH])


def main() -> None:
    process.tune()
    torch.set_num_threads(1)
    dtype = torch.bfloat16 if machine.has_fast_bf16(torch.device("cpu")) else torch.float32
    for game in ("pong", "breakout", "atlantis", "qbert", "seaquest", "enduro", "noise"):
        frames, encoder = frames_of(game), ImageEncoder(NetworkConfig(), AtariFrames().space, NormalizeObs())
        encoder.fit(frames[None])
        seconds: dict[int, list[float]] = {BATCH + 1: [], BATCH: []}
        for _ in range(15):
            for limit, times in seconds.items():
                patches.MIN_BATCH = limit  # above the batch, it forces the dense form
                start = time.perf_counter()
                torch.autograd.grad(encoder(frames, dtype).float().sum(), list(encoder.parameters()))
                times.append(time.perf_counter() - start)
        dense, distinct = (np.median(times) / BATCH * 1e6 for times in seconds.values())
        print(f"{game:10} dense {dense:4.0f} us, distinct {distinct:4.0f} us for each frame: {dense / distinct:.2f}x")


if __name__ == "__main__":
    main()
