"""Tasks drawn where returns are changing fastest (Portelas et al., arXiv:1910.07224)."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field

from rlzoo.curricula.curriculum import Turn
from rlzoo.curricula.generators import RandomDesigns
from rlzoo.curricula.neighbours import History
from rlzoo.curricula.outcome import Outcome
from rlzoo.levels import LevelFamily
from rlzoo.schema import Fraction, settings

FEWEST_TO_COMPARE = 6  # with fewer tasks stored, progress counts as 0


@settings
class AlpGmmConfig:
    fit_every: Annotated[int, Field(ge=2)] = 250  # episodes between fits of the mixture, and how many it is fitted to
    most_components: Annotated[int, Field(ge=2)] = 20  # the most Gaussians to try; the fit with the least AIC is kept
    random_share: Fraction = 0.2  # the fraction of tasks that are drawn uniformly, not from the mixture


class AlpGmm(RandomDesigns):
    """A task is a design's actions, as numbers from 0 to 1.

    Its absolute learning progress is the gap between its return and that of the nearest earlier task.
    """

    def __init__(self, family: LevelFamily, config: AlpGmmConfig) -> None:
        super().__init__(family)
        self.config = config
        self.history = History(self.task_size)  # every task played, with its return
        self.records = np.empty((0, self.task_size + 1))  # the latest tasks, with their progress as a last column
        self.mixture: dict[str, np.ndarray] = {}  # each Gaussian's mean, and the Cholesky root of its covariance
        self.fitted_at = 0  # the size of the history at the last fit

    def tasks(self, rng: Generator, count: int) -> np.ndarray:
        period = self.config.fit_every
        if self.history.size // period > self.fitted_at // period:
            self.mixture = self._fit(int(rng.integers(2**31))) or self.mixture
            self.fitted_at = self.history.size
        self.proposed = super().tasks(rng, count)
        if self.mixture:
            self._redraw_from_mixture(self.proposed, rng)
        return self.proposed

    def _redraw_from_mixture(self, tasks: np.ndarray, rng: Generator) -> None:
        """Replace most of the uniform tasks, choosing each Gaussian in proportion to its mean progress."""
        means = self.mixture["means"]
        progress = means[:, -1].clip(min=0)
        probabilities = progress / progress.sum() if progress.any() else None
        components = rng.choice(len(means), len(tasks), p=probabilities)
        stays_uniform = rng.random(len(tasks)) < self.config.random_share
        for component, (mean, root) in enumerate(zip(means, self.mixture["roots"], strict=True)):
            rows = (components == component) & ~stays_uniform
            samples = mean + rng.standard_normal((rows.sum(), len(mean))) @ root.T
            tasks[rows] = samples[:, :-1].clip(0, 1)

    def review(self, outcomes: list[Outcome]) -> Iterator[Turn]:
        if len(outcomes[0].returns):
            self._record_progress(outcomes[0])
        yield from ()

    def _record_progress(self, outcome: Outcome) -> None:
        by_time = np.argsort(outcome.ends, kind="stable")
        planned = self.proposed.reshape(*outcome.levels.shape[:2], -1)
        tasks = planned[outcome.env_indices[by_time], outcome.entries[by_time]]
        returns = outcome.returns[by_time]
        if self.family.return_range:
            returns = np.interp(returns, self.family.return_range, (0, 1))

        too_early = self.history.size + np.arange(len(tasks)) < FEWEST_TO_COMPARE
        nearest_returns = self.history.add(tasks, returns)
        progress = np.where(too_early, 0, abs(returns - nearest_returns))
        records = np.concatenate([self.records, np.column_stack([tasks, progress])])
        self.records = records[-self.config.fit_every :]

    def _fit(self, seed: int) -> dict[str, np.ndarray]:
        """Return the mixture of least AIC among those sizes that can be fitted this time."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture
        from threadpoolctl import threadpool_limits

        fits = []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
            for size in range(2, self.config.most_components + 1):
                with suppress(ValueError):  # a component collapsed, or there are too few records
                    fits.append(GaussianMixture(size, random_state=seed).fit(self.records))
            best = min(fits, key=lambda fit: fit.aic(self.records), default=None)
        return {"means": best.means_, "roots": np.linalg.cholesky(best.covariances_)} if best else {}

    def state_dict(self) -> dict[str, Any]:
        arrays = {"history": self.history.rows, "records": self.records, **self.mixture}
        return {"fitted_at": self.fitted_at} | {name: torch.tensor(array) for name, array in arrays.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history.extend(state["history"].numpy())
        self.fitted_at = state["fitted_at"]
        self.records = state["records"].numpy()
        self.mixture = {name: state[name].numpy() for name in ("means", "roots") if name in state}
