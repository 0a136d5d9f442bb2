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
    fit_every: Annotated[int, Field(ge=2)] = 250  # episodes; a mixture is fitted to that many of the latest
    most_components: Annotated[int, Field(ge=2)] = 20  # the fit of least AIC is kept, from 2 up to so many
    random_share: Fraction = 0.2  # of tasks that are drawn evenly, not from the mixture


class AlpGmm(RandomDesigns):
    """A task is a design's actions, as numbers from 0 to 1.

    Its absolute learning progress is the gap between its return and that of the nearest earlier task.
    """

    def __init__(self, family: LevelFamily, config: AlpGmmConfig) -> None:
        super().__init__(family)
        self.config, self.history, self.fitted_at = config, History(self.task_size), 0
        self.records = np.empty((0, self.task_size + 1))  # the latest tasks, with their progress as a last column
        self.mixture: dict[str, np.ndarray] = {}

    def tasks(self, rng: Generator, count: int) -> np.ndarray:
        if self.history.size // self.config.fit_every > self.fitted_at // self.config.fit_every:
            self.mixture, self.fitted_at = self._fit(int(rng.integers(2**31))) or self.mixture, self.history.size
        self.proposed = tasks = super().tasks(rng, count)
        if self.mixture:
            means, roots = self.mixture["means"], self.mixture["roots"]
            progress = means[:, -1].clip(min=0)
            components = rng.choice(len(means), count, p=progress / progress.sum() if progress.any() else None)
            components[rng.random(count) < self.config.random_share] = -1
            for component, (mean, root) in enumerate(zip(means, roots, strict=True)):
                rows = components == component
                tasks[rows] = (mean + rng.standard_normal((rows.sum(), len(mean))) @ root.T)[:, :-1].clip(0, 1)
        return tasks

    def review(self, outcomes: list[Outcome]) -> Iterator[Turn]:
        outcome = outcomes[0]
        if len(order := np.argsort(outcome.ends, kind="stable")):
            tasks = self.proposed.reshape(*outcome.levels.shape[:2], -1)[
                outcome.env_indices[order], outcome.entries[order]
            ]
            returns, span = outcome.returns[order], self.family.return_range
            returns = np.interp(returns, span, (0, 1)) if span else returns
            too_early = self.history.size + np.arange(len(tasks)) < FEWEST_TO_COMPARE
            progress = np.where(too_early, 0, abs(returns - self.history.add(tasks, returns)))
            self.records = np.concatenate([self.records, np.column_stack([tasks, progress])])[-self.config.fit_every :]
        yield from ()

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
        self.fitted_at, self.records = state["fitted_at"], state["records"].numpy()
        self.mixture = {name: state[name].numpy() for name in ("means", "roots") if name in state}
