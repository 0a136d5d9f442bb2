"""How much an episode says that there is to learn on its level (Jiang et al., arXiv:2010.03934 and 2110.02439)."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
import torch
from gymnasium.spaces import Discrete
from pydantic import Field

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.schema import Fixed, Fraction, settings
from rlzoo.spaces import bounds

ScoreName = Literal[
    "uniform", "policy_entropy", "least_confidence", "min_margin", "gae", "signed_value_loss", "value_l1",
    "positive_value_loss", "grounded_signed_value_loss", "grounded_positive_value_loss", "one_step_td_error",
    "alt_advantage_abs", "tscl_window", "random", "off", "sequential",
]  # fmt: skip
UNSCORED = ("random", "off", "sequential")  # these never replay


def _margin(log_probs: np.ndarray) -> np.ndarray:
    second, first = np.moveaxis(np.exp(np.sort(log_probs)[..., -2:]), -1, 0)
    return 1 - (first - second)


# Scores that are the mean over an episode of a term for each step: from [..., actions] log probabilities,
FROM_POLICY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "policy_entropy": lambda log_probs: -(np.exp(log_probs) * log_probs).sum(-1) / math.log(log_probs.shape[-1]),
    "least_confidence": lambda log_probs: 1 - np.exp(log_probs.max(-1)),
    "min_margin": _margin,
}
# and from the value's target less the value.
FROM_ERROR: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gae": np.positive,
    "signed_value_loss": np.positive,
    "value_l1": np.abs,
    "positive_value_loss": lambda error: np.maximum(error, 0),
    "alt_advantage_abs": np.abs,
}
# These compare values with the best return that the level has given.
GROUNDED = ("grounded_signed_value_loss", "grounded_positive_value_loss")
NEED_VALUES = (*FROM_ERROR, *GROUNDED, "one_step_td_error")


def require_scorable(score: ScoreName, policy: Acting, key: str) -> None:
    """Refuse a score, chosen by the setting `key`, that reads what this policy does not give."""
    name = type(policy).__name__
    advice = "The scores tscl_window and uniform suit any policy."
    if score in NEED_VALUES and not policy.estimates_values:
        raise ConfigError(f"{key}={score} needs values, and {name} estimates none. {advice}")
    if score in FROM_POLICY:
        actions = policy.action_space
        if not (isinstance(actions, Discrete) and actions.n > 1):
            raise ConfigError(f"The score {score} needs a choice among Discrete actions, not {actions}.")
        if not _records_distribution(policy):
            raise ConfigError(f"{key}={score} needs action probabilities, and {name} records none. {advice}")


def _records_distribution(policy: Acting) -> bool:
    """Only a policy's decisions say what it records, so a copy of it makes one."""
    acting = policy.for_acting()
    obs = {}
    for name, space in acting.obs_spaces.items():
        blank = np.clip(0, *bounds(space)).astype(space.dtype)
        obs[name] = torch.tensor(blank, device=acting.device)[None]
    uniform = torch.full((1, *acting.noise_shape), 0.5, dtype=acting.dtype, device=acting.device)
    return "behaviour" in acting.act(obs, acting.initial_state(1), acting.noise(uniform)).record


@settings
class ScoreConfig:
    # How an episode is scored for what there is to learn on its level.
    score: Fixed[ScoreName] = "grounded_signed_value_loss"
    dense_rewards: bool = False  # have grounded scores compare the best return with the first value alone
    alt_gamma: Fraction = 0.99  # the discount of the score alt_advantage_abs
    window: Fixed[Annotated[int, Field(ge=2, le=1000)]] = 10  # how many episodes the score tscl_window fits a line to


class Scorer:
    """Scores finished episodes. What it must remember of a level it keeps in that level's `notes`."""

    def __init__(self, config: ScoreConfig, gamma: float) -> None:
        self.config = config
        self.gamma = gamma
        # Either the best return so far, or the times and then the returns of the latest episodes.
        self.blank_notes = np.full(2 * config.window if config.score == "tscl_window" else 1, np.nan)

    def rescale(self, notes: np.ndarray, factor: float) -> None:
        """Multiply the returns in [levels, ...] notes, in place."""
        first_return = self.config.window if self.config.score == "tscl_window" else 0
        notes[:, first_return:] *= factor

    def steps(
        self, *, reward: np.ndarray, value: np.ndarray, log_probs: np.ndarray, error: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return [..., 3], what `__call__` needs of each step. `error` is called only for scores that need it."""
        name = self.config.score
        term = np.ones_like(value)
        if name in FROM_POLICY:
            term = FROM_POLICY[name](log_probs)
        elif name in FROM_ERROR:
            term = FROM_ERROR[name](error())
        return np.stack([term, reward, value], -1, dtype=np.float64)

    def __call__(self, steps: np.ndarray, notes: np.ndarray, time: int) -> float:
        """Return the score of an episode's [L, 3] steps, and bring its level's notes up to date."""
        name = self.config.score
        term, reward, value = steps.T
        if name == "tscl_window":
            return _trend_of_returns(notes, time, reward.sum())
        if name in GROUNDED:
            best_return = np.fmax(notes[0], reward.sum())
            notes[0] = best_return
            term = best_return - (value[:1] if self.config.dense_rewards else value)
            if name == "grounded_positive_value_loss":
                term = np.maximum(term, 0)
        elif name == "one_step_td_error" and len(steps) > 1:
            term = abs(reward[:-1] + self.gamma * value[1:] - value[:-1])
        elif name == "one_step_td_error":
            term = abs(reward - value)
        return float(term.sum()) / len(term)


def _trend_of_returns(notes: np.ndarray, time: int, episode_return: float) -> float:
    """Add an episode to a level's window, and return how steep the least-squares line through its returns is."""
    window = notes.reshape(2, -1)
    window[:, :-1] = window[:, 1:]
    window[:, -1] = (time, episode_return)
    times, returns = window[:, ~np.isnan(window[0])]
    times -= times.mean()
    return float(abs(times @ returns) / (times @ times)) if times.any() else 0.0
