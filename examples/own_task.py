import gymnasium as gym
from torch import nn

import rlzoo


def make_encoder(space):
    return nn.Sequential(nn.Linear(space.shape[0], 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.05))


if __name__ == "__main__":
    own = {"env": lambda: gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1")), "encoder": make_encoder}
    run = rlzoo.train(algo="ppo", **own, callbacks=[lambda now: now.mean_return > 100 and now.stop()], run_dir="mine")
    print(rlzoo.evaluate(run, **own, episodes=20))
    rlzoo.export(run, encoder=make_encoder, output="policy.onnx")
