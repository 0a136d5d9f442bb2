"""The result of scoring an agent."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from rlzoo.environment import SUCCESS
from rlzoo.monitoring.episode_info import finite_means


@dataclass
class Evaluation:
    """Raw, whole-episode scores."""

    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    unfinished: int = 0  # how many of them were cut short by `max_episode_steps`
    solved_above: float | None = None  # the return that counts as success, if the environment says
    tests: dict[str, "Evaluation"] = field(default_factory=dict)  # a level family's zero-shot tests, by name
    info: dict[str, list[float]] = field(default_factory=dict)  # by key, each episode's last number, or NaN for none
    cut_short: set[int] = field(default_factory=set)  # the indices of the unfinished episodes

    def add(self, score: float, length: int, info: Mapping[str, float], *, finished: bool = True) -> None:
        """Note an episode, with the numbers in its last info."""
        episode = len(self.returns)
        self.returns.append(score)
        self.lengths.append(length)
        if not finished:
            self.unfinished += 1
            self.cut_short.add(episode)
        for key in info:
            if key not in self.info:
                self.info[key] = [self._when_missing(key, earlier) for earlier in range(episode)]
        for key, values in self.info.items():
            values.append(info.get(key, self._when_missing(key, episode)))

    def _when_missing(self, key: str, episode: int) -> float:
        """An episode that was cut short did not succeed. Leaving it out would flatter an agent that gets stuck."""
        return 0.0 if key == SUCCESS and episode in self.cut_short else math.nan

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def info_means(self) -> dict[str, float]:
        """Each key's mean over the episodes that gave a finite number."""
        return finite_means(self.info)

    @property
    def solve_rate(self) -> float | None:
        if self.solved_above is None:
            return None
        return float(np.mean(np.array(self.returns) > self.solved_above))

    def metrics(self) -> dict[str, float]:
        """Return the figures by name. `test_solve_rate` is the mean over the zero-shot tests."""
        rates = {name: rate for name, test in self.tests.items() if (rate := test.solve_rate) is not None}
        figures = {"test_return": self.mean}
        figures |= {f"test_info/{key}": mean for key, mean in self.info_means.items()}
        figures |= {f"test_return/{name}": test.mean for name, test in self.tests.items()}
        figures |= {f"test_solve_rate/{name}": rate for name, rate in rates.items()}
        for name, test in self.tests.items():
            figures |= {f"test_info/{key}/{name}": mean for key, mean in test.info_means.items()}
        if rates:
            figures["test_solve_rate"] = float(np.mean(list(rates.values())))
        return figures

    def __str__(self) -> str:
        returns = np.array(self.returns)
        spread = f"deviation {returns.std():.2f}, from {returns.min():g} to {returns.max():g}"
        episodes = f"{len(returns)} episodes" if len(returns) > 1 else "1 episode"
        text = f"mean return {self.mean:.2f} ({spread}) over {episodes} of mean length {np.mean(self.lengths):.0f}"
        for key, mean in self.info_means.items():
            given = np.isfinite(self.info[key]).sum()
            text += f"; mean {key} {mean:.4g}" + (f" in the {given} that gave it" if given < len(returns) else "")
        if self.unfinished:
            text += f"; {self.unfinished} cut short by max_episode_steps"
        if self.tests:
            text += f"\n{self._table()}"
        return text

    def _repr_html_(self) -> str:
        from rlzoo.reports import evaluation_html  # only a notebook pays for its imports

        return evaluation_html(self)

    def _table(self) -> str:
        """Return a line for each zero-shot test, and one of their means."""
        figures = [(test.solve_rate or 0.0, test.mean, float(np.mean(test.lengths))) for test in self.tests.values()]
        rows = [("zero-shot", ["solved", "return", "length"])]
        for name, (rate, mean, length) in zip([*self.tests, "mean"], [*figures, np.mean(figures, 0)], strict=True):
            rows.append((name, [f"{rate:.2f}", f"{mean:.2f}", f"{length:.0f}"]))
        if self.solved_above is None:
            rows = [(name, cells[1:]) for name, cells in rows]
        width = max(len(name) for name, _ in rows)
        return "\n".join(name.ljust(width) + "".join(cell.rjust(9) for cell in cells) for name, cells in rows)
