"""A learner that is not an actor-critic: one-step Q-learning with a target network (Mnih et al., 2015)."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from gymnasium.spaces import Discrete
from torch import Tensor, nn

import rlzoo
from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig
from rlzoo.networks.acting import Acting, Decision
from rlzoo.networks.blueprint import Blueprint
from rlzoo.networks.layers import MLP
from rlzoo.schema import Count, Fraction, settings
from rlzoo.unroll import Metrics, Obs, Unroll


class QNetwork(Acting):
    """A value for each action. It takes the best, or with probability `epsilon` any."""

    def __init__(self, config, obs_spaces, action_space, **options) -> None:
        if not isinstance(action_space, Discrete):
            raise rlzoo.ConfigError(f"Q-learning needs Discrete actions, not {action_space}.")
        super().__init__(config, obs_spaces, action_space, **options)
        self.tower = MLP(self.encoder.size, config.towers, config.activation, config.init)
        self.head = nn.Linear(self.tower.size, int(action_space.n))
        self.noise_shape = (2,)  # whether to explore, and which action
        self.register_buffer("epsilon", torch.ones(()))  # a buffer, so that it reaches the actors with the weights

    def forward(self, obs: Obs) -> Tensor:
        return self.head(self.tower(self.encode(obs)))

    def act(self, obs: Obs, state: Tensor, noise: Tensor, greedy: bool = False) -> Decision:
        action = self(obs).argmax(1, keepdim=True)
        if not greedy:
            count = self.head.out_features
            any_action = (noise[:, 1:] * count).long().clamp(max=count - 1)
            action = torch.where(noise[:, :1] < self.epsilon, any_action, action)
        return Decision(action, {}, state)


@settings
class QLearningConfig(AlgorithmConfig):
    target_period: Count = 50  # updates between copies of the network to its target
    exploration_steps: Count = 20_000  # over which epsilon falls from 1
    final_epsilon: Fraction = 0.02


@rlzoo.register("algo", "q_learning")
class QLearning(Algorithm):
    Config = QLearningConfig
    corrects_for_replay = True  # a one-step target does not depend on the policy that acted

    @classmethod
    def make_policy(cls, config: QLearningConfig, blueprint: Blueprint) -> QNetwork:
        return blueprint.build(QNetwork)

    def __init__(self, config: QLearningConfig, policy: QNetwork, optimizer) -> None:
        super().__init__(config, policy, optimizer)
        self.target = self.add_model("target", copy.deepcopy(policy).requires_grad_(False).eval())

    def update(self, batch: Unroll) -> Metrics:
        progress = self.optimizer.progress
        if progress.updates % self.config.target_period == 0:
            self.target.load_state_dict(self.policy.state_dict())
        self.policy.epsilon.fill_(max(self.config.final_epsilon, 1 - progress.steps / self.config.exploration_steps))
        return self.optimizer.step(partial(self.loss, batch, batch.step_weights()), torch.arange(batch.width))

    def loss(self, batch: Unroll, weights: Tensor, index: Tensor) -> Metrics:
        part = batch.part(index)
        q = self.policy(in_one_batch(part.acted_obs)).gather(1, part.action.flatten(0, 1))[:, 0]
        best_next = self.target(in_one_batch(part.next_obs)).amax(1)
        target = part.reward.flatten() + self.config.gamma * best_next * ~part.terminated.flatten()
        errors = F.huber_loss(q, target, reduction="none")
        return {"loss": (weights[:, index].flatten() * errors).mean(), "q": q.mean()}


def in_one_batch(obs: Obs) -> Obs:
    """Turn [T, B, ...] entries into [T * B, ...]."""
    return {name: entry.flatten(0, 1) for name, entry in obs.items()}
